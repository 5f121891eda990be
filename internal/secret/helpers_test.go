package secret_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

const (
	lowers  = "abcdefghijklmnopqrstuvwxyz"
	uppers  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
	letters = lowers + uppers
	alnum   = letters + digits
)

type object = map[string]any

// dice makes up secrets at run time, so that none is written in the source.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} } //nolint:gosec // It must repeat.

func (d dice) text(alphabet string, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[d.IntN(len(alphabet))]
	}
	return string(text)
}

func (d dice) hex(n int) string { return d.text("0123456789abcdef", n) }

func (d dice) base64(n int) string { return d.text(alnum+"+/", n) }

func (d dice) password() string { return d.text(alnum+"!#*-_", 16+d.IntN(16)) }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) uuid() string {
	return strings.Join([]string{d.hex(8), d.hex(4), d.hex(4), d.hex(4), d.hex(12)}, "-")
}

func (d dice) githubToken() string { return "ghp" + "_" + d.text(alnum, 36) }

func (d dice) pem(label string) string {
	return fmt.Sprintf("-----BEGIN %s-----\n%s\n%s\n%s\n-----END %[1]s-----", label, d.base64(64), d.base64(64), d.base64(40))
}

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func gzipped(text string) string {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b64(zipped.String())
}

// stateText returns a state with one resource, which has these instances.
func stateText(resourceType string, instances ...string) []byte {
	return fmt.Appendf(nil, `{"version":4,"serial":1,"lineage":"l","outputs":{},"resources":[`+
		`{"mode":"managed","type":%q,"name":"a","instances":[%s]}]}`, resourceType, strings.Join(instances, ","))
}

func stateOf(tb testing.TB, doc *tfstate.Document) *tfstate.State {
	tb.Helper()
	s, err := doc.State(nil)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func inInstance(tb testing.TB, resourceType, instance string) (hits secret.Hits) {
	tb.Helper()
	for o := range stateOf(tb, tfstate.Parse(stateText(resourceType, instance), nil)).Objects() {
		hits = secret.InObject(o)
	}
	return hits
}

// describe writes each hit as path=value, then ! if certain and * if marked.
func describe(hits secret.Hits) string {
	var lines []string
	for _, hit := range hits {
		line := hit.Value
		if len(hit.Path) > 0 {
			line = strings.Join(hit.Path, ".") + "=" + line
		}
		if hit.Certain {
			line += "!"
		}
		if hit.Marked {
			line += "*"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, " | ")
}

func maskOf(values ...string) *secret.Mask {
	m := new(secret.Mask)
	for _, value := range values {
		m.Add(secret.Hits{{Value: value}})
	}
	return m
}
