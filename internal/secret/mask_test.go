package secret_test

import (
	"crypto/md5"  //nolint:gosec // Providers use it.
	"crypto/sha1" //nolint:gosec // Likewise.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/bench/workload"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

func TestDisguises(t *testing.T) {
	const value = `a<b "c"/${d}&é?~`
	quoted := func(text string) string { return strings.Trim(encode(text), `"`) }
	disguises := []string{
		value, quoted(value), quoted(quoted(value)), strings.Trim(tfstate.Quote(value), `"`),
		url.QueryEscape(value), url.PathEscape(value), url.QueryEscape(quoted(value)),
		b64(value), b64("x" + value), b64("\x00\xff" + value), b64(b64(value)), b64(quoted(value)), "id-" + b64(value),
		base64.RawURLEncoding.EncodeToString([]byte(value)), gzipped("echo " + value),
	}
	a, b, c, d := md5.Sum([]byte(value)), sha1.Sum([]byte(value)), sha256.Sum256([]byte(value)), sha512.Sum512([]byte(value)) //nolint:gosec // See the imports.
	for _, sum := range [][]byte{a[:], b[:], c[:], d[:]} {
		disguises = append(disguises, hex.EncodeToString(sum), strings.ToUpper(hex.EncodeToString(sum)), b64(string(sum)))
	}
	m, other := maskOf(value), maskOf("another value")
	for _, disguise := range disguises {
		text := "see [" + disguise + "] here"
		if got := m.Redact(text); !m.Hides(disguise) || got != "see [(sensitive)] here" {
			t.Errorf("%s became %s", text, got)
		}
		if other.Hides(text) {
			t.Errorf("another value hides %s", text)
		}
	}
}

func TestHowFarAValueSpreads(t *testing.T) {
	for _, c := range []struct {
		value, text string
		hidden      bool
	}{
		{"1", "1", false},
		{"true", "true", false},
		{"5432", "5432", false},
		{"postgres", "postgres", false},
		{"eu-west-1", "eu-west-1", false},
		{"vpc-0a1b2c3d", "vpc-0a1b2c3d", false},
		{"x7Qp", "x7Qp", true},
		{"x7Qp", "ax7Qpb", false},
		{"dragon", "echo dragon", true},
		{"dragon", "dragonfly", false},
		{"hunter2", "-phunter2", true},
		{"hunter2\n", "hunter2", true},
		{b64("open sesame"), "say open sesame", true},
	} {
		if maskOf(c.value).Hides(c.text) != c.hidden {
			t.Errorf("knowing %q, Hides(%q) is not %t", c.value, c.text, c.hidden)
		}
	}
}

func TestRedactJoinsOverlappingSecrets(t *testing.T) {
	if got := maskOf("first-shared", "shared-second").Redact(`a.b["first-shared-second"]`); got != `a.b["(sensitive)"]` {
		t.Errorf("got %s", got)
	}
}

func TestRealStates(t *testing.T) {
	for _, name := range []string{"tf0.11.14", "tf1.5.7", "tofu1.11.5"} {
		data, err := os.ReadFile("testdata/" + name + ".tfstate")
		if err != nil {
			t.Fatal(err)
		}
		state := stateOf(t, tfstate.Parse(data, nil))
		var m secret.Mask
		m.AddState(state)
		for _, output := range state.Outputs().ForEach {
			if m.Hides(output.Get("value").String()) != output.Get("sensitive").Bool() {
				t.Errorf("%s: output %s is misjudged", name, output.Raw)
			}
		}
		for o := range state.Objects() {
			for key, value := range o.Attributes.ForEach {
				want := key.Str == "result" || key.Str == "bcrypt_hash" || strings.HasPrefix(key.Str, "private_key")
				if value.Type == gjson.String && m.Hides(value.Str) != want {
					t.Errorf("%s: %s.%s is misjudged", name, o.Address, key.Str)
				}
			}
		}
	}
}

func TestMarksLoseNoSecret(t *testing.T) {
	var previous *tfstate.Document
	var m secret.Mask
	for data := range (workload.Spec{Instances: 200, Serials: 10}).History(1) {
		doc := tfstate.Parse(data, previous)
		var marking sync.WaitGroup
		marking.Go(func() { secret.Mark(doc) })
		marking.Go(func() { secret.Mark(doc) })
		marking.Wait()
		state := stateOf(t, doc)
		m.AddState(state)
		found := 0
		for o := range state.Objects() {
			for _, hit := range secret.InObject(o) {
				if found++; !m.Hides(hit.Value) {
					t.Errorf("%s %s is not hidden", o.Address, hit.Path)
				}
			}
			if m.Hides(o.Attributes.Get("id").Str) || m.Hides(o.Attributes.Get("arn").Str) {
				t.Errorf("%s has lost its id", o.Address)
			}
		}
		if found == 0 {
			t.Error("no secret was found")
		}
		previous = doc
	}
}

func TestPieceSharedUnderAnotherType(t *testing.T) {
	const instance = `{"attributes":{"result":"hunter22"}}`
	before := tfstate.Parse(stateText("random_string", instance), nil)
	after := tfstate.Parse(stateText("random_password", instance), before)
	var m secret.Mask
	for _, doc := range []*tfstate.Document{before, after} {
		want := doc == after
		secret.Mark(doc)
		if m.AddState(stateOf(t, doc)); m.Hides("hunter22") != want {
			t.Errorf("Hides is not %t", want)
		}
	}
}

func TestOnlyCurrentMarksAreTrusted(t *testing.T) {
	instance := func(attributes string) (*tfstate.Document, *tfstate.Piece) {
		doc := tfstate.Parse(stateText("x", `{"attributes":`+attributes+`}`), nil)
		for r := range stateOf(t, doc).Resources() {
			return doc, r.Instances[0]
		}
		panic("no resource")
	}
	doc, harmless := instance(`{}`)
	secret.Mark(doc)
	for mark := range tfstate.Mark(255) {
		doc, p := instance(`{"password":"hunter22"}`)
		p.SetMark(mark)
		var m secret.Mask
		if m.AddState(stateOf(t, doc)); m.Hides("hunter22") == (mark == harmless.Mark()) {
			t.Errorf("mark %d is misread", mark)
		}
	}
}
