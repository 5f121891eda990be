package tfstate_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

func fixture(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func addresses(t *testing.T, data []byte, keys *tfstate.Keyring) []string {
	t.Helper()
	state, err := tfstate.Parse(data, nil).State(keys)
	if err != nil {
		t.Fatal(err)
	}
	var list []string
	for o := range state.Objects() {
		list = append(list, o.Address.String()+" "+o.Attributes.Get("id").Str)
	}
	return list
}

func TestSummary(t *testing.T) {
	v4 := fixture(t, "terraform-1.15.tfstate")
	deep := `{"version":4,"outputs":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + "}"
	for name, tt := range map[string]struct {
		data      []byte
		format    tfstate.Format
		serial    int64
		instances int
		defect    string
		isState   bool
	}{
		"indented":         {data: v4, format: tfstate.V4, serial: 15, instances: 13, isState: true},
		"one line":         {data: fixture(t, "opentofu-1.11.tfstate"), format: tfstate.V4, serial: 2, instances: 13, isState: true},
		"format 3":         {data: fixture(t, "terraform-0.11.tfstate"), format: tfstate.V3, serial: 2, instances: 3, isState: true},
		"encrypted":        {data: fixture(t, "encrypted.tfstate"), format: tfstate.Encrypted, serial: 2, isState: true},
		"Terraform cache":  {data: fixture(t, "terraform-backend-cache.json"), format: tfstate.BackendCache},
		"OpenTofu cache":   {data: fixture(t, "opentofu-backend-cache.json"), format: tfstate.BackendCache},
		"zero bytes":       {format: tfstate.Empty},
		"torn":             {data: v4[:900], format: tfstate.Corrupt, defect: "breaks off at byte 900"},
		"garbled":          {data: []byte(`{"version": 4, hunter2}`), format: tfstate.Corrupt, defect: "at byte 15"},
		"two states":       {data: slices.Concat(v4, v4), format: tfstate.Corrupt, defect: "more text follows"},
		"deep":             {data: []byte(deep), format: tfstate.Corrupt, defect: "nests deeper"},
		"bad resources":    {data: []byte(`{"version":4,"resources":[1]}`), format: tfstate.Corrupt, defect: "not a list of objects"},
		"bad serial":       {data: []byte(`{"version":4,"serial":1e99}`), format: tfstate.Corrupt, defect: "serial"},
		"future":           {data: []byte(`{"version":5,"serial":7,"lineage":"l","resources":{}}`), format: tfstate.Unknown, serial: 7, defect: "format 5", isState: true},
		"other JSON":       {data: []byte(`{"version":"1.0.0","name":"pkg"}`), format: tfstate.Unknown, defect: "no state format version"},
		"other, version 4": {data: []byte(`{"version":4,"packages":[]}`), format: tfstate.V4},
	} {
		t.Run(name, func(t *testing.T) {
			doc := tfstate.Parse(tt.data, nil)
			s := doc.Summary()
			if s.Format != tt.format || s.Serial != tt.serial || s.Instances != tt.instances ||
				s.IsState() != tt.isState || !strings.Contains(s.Defect, tt.defect) {
				t.Errorf("got %+v, IsState %v", s, s.IsState())
			}
			if !bytes.Equal(doc.Bytes(), tt.data) || doc.SHA256() != sha256.Sum256(tt.data) {
				t.Error("the bytes changed")
			}
			if tt.isState && !tfstate.MayBeState(tt.data[:min(len(tt.data), tfstate.SniffSize)]) {
				t.Error("MayBeState rejects it")
			}
		})
	}
}

func TestSavedAnotherWay(t *testing.T) {
	clean := fixture(t, "terraform-1.15.tfstate")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(clean)
	if err != nil {
		t.Fatal(err)
	}
	var tree any
	if err := json.Unmarshal(clean, &tree); err != nil {
		t.Fatal(err)
	}
	sorted, err := json.MarshalIndent(tree, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	for name, data := range map[string][]byte{
		"BOM":         slices.Concat([]byte("\ufeff"), clean),
		"UTF-16":      utf16,
		"CRLF":        bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n")),
		"sorted keys": sorted,
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(tfstate.Parse(clean, nil).Summary(), tfstate.Parse(data, nil).Summary()); diff != "" {
				t.Error(diff)
			}
			if diff := cmp.Diff(addresses(t, clean, nil), addresses(t, data, nil)); diff != "" {
				t.Error(diff)
			}
			if !tfstate.MayBeState(data[:tfstate.SniffSize]) {
				t.Error("MayBeState rejects it")
			}
		})
	}
}

func TestFormat3ReadsAsFormat4(t *testing.T) {
	state, err := tfstate.Parse(fixture(t, "terraform-0.11.tfstate"), nil).State(nil)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for o := range state.Objects() {
		got = append(got, o.Address.String()+o.Attributes.Get("triggers").Raw+map[bool]string{true: " tainted"}[o.Tainted])
	}
	want := []string{`null_resource.counted[0]{"k":"v"}`, `null_resource.counted[1]{"k":"v"} tainted`, "module.m.null_resource.a"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if !state.Outputs().Get("o.sensitive").Bool() {
		t.Error("the output is no longer sensitive")
	}
}

func TestEncryption(t *testing.T) {
	sealed, plain := fixture(t, "encrypted.tfstate"), fixture(t, "decrypted.tfstate")
	keys := tfstate.NewKeyring("an older passphrase", "fake-passphrase-for-tests")
	if diff := cmp.Diff(addresses(t, plain, nil), addresses(t, sealed, keys)); diff != "" {
		t.Error(diff)
	}
	resealed, err := keys.EncryptLike(sealed, plain)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := keys.Decrypt(resealed); err != nil || !bytes.Equal(got, plain) {
		t.Errorf("decrypting our own envelope: %v", err)
	}
	for want, keys := range map[error]*tfstate.Keyring{
		tfstate.ErrNoPassphrase:    nil,
		tfstate.ErrWrongPassphrase: tfstate.NewKeyring("wrong"),
	} {
		if _, err := keys.Decrypt(sealed); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

// checkSplit asserts what everything above the splitter relies on.
func checkSplit(t rapid.TB, previous *tfstate.Document, data []byte) {
	fresh, incremental := tfstate.Parse(data, nil), tfstate.Parse(data, previous)
	if !bytes.Equal(incremental.Bytes(), data) {
		t.Fatalf("the bytes changed")
	}
	if !slices.EqualFunc(fresh.Pieces(), incremental.Pieces(), (*tfstate.Piece).Equal) {
		t.Fatalf("the pieces depend on the previous version")
	}
	s := incremental.Summary()
	if s.Format.Whole() && !json.Valid(tfstate.UTF8(data)) {
		t.Fatalf("invalid JSON passed as %s", s.Format)
	}
	if state, err := incremental.State(nil); err == nil && len(slices.Collect(state.Objects())) != s.Instances {
		t.Fatalf("the summary miscounts instances")
	}
}

func TestSplitAfterAnyEdit(t *testing.T) {
	for _, name := range []string{"terraform-1.15.tfstate", "opentofu-1.11.tfstate"} {
		original := fixture(t, name)
		previous := tfstate.Parse(original, nil)
		rapid.Check(t, func(t *rapid.T) {
			var edited []string
			for _, p := range previous.Pieces() {
				edited = append(edited, p.Text())
			}
			for range rapid.IntRange(1, 3).Draw(t, "edits") {
				i := rapid.IntRange(0, len(edited)-1).Draw(t, "piece")
				cut := rapid.IntRange(0, len(edited[i])).Draw(t, "cut")
				edited[i] = rapid.SampledFrom([]string{
					"", edited[i] + edited[i], edited[i][:cut], edited[i][:cut] + " " + edited[i][cut:], "]", edited[len(edited)-1-i],
				}).Draw(t, "replacement")
			}
			checkSplit(t, previous, []byte(strings.Join(edited, "")))
		})
	}
}

func TestUnchangedPiecesAreShared(t *testing.T) {
	data := fixture(t, "terraform-1.15.tfstate")
	before := tfstate.Parse(data, nil)
	after := tfstate.Parse(bytes.Replace(data, []byte("9146927252748550452"), []byte("1"), 1), before)
	fresh := slices.DeleteFunc(slices.Clone(after.Pieces()), func(p *tfstate.Piece) bool { return slices.Contains(before.Pieces(), p) })
	if len(fresh) != 1 || fresh[0].Role() != tfstate.Instance {
		t.Errorf("changing one instance made %d new pieces", len(fresh))
	}
}

func FuzzSplit(f *testing.F) {
	const small = `{"version":4,"serial":1,"resources":[{"type":"a","instances":[{"index_key":0},{}]},{"instances":[],"name":"b"},{"name":"c"}]}`
	f.Add([]byte(small), []byte(small))
	f.Add([]byte(small), []byte(`{"version":3,"modules":[{"path":["root"],"resources":{"a.b.0":{"primary":{"attributes":{"l.#":"1","l.0":"x"}}}}}]}`))
	f.Fuzz(func(t *testing.T, previous, data []byte) { checkSplit(t, tfstate.Parse(previous, nil), data) })
}

func TestTarget(t *testing.T) {
	address := tfstate.Address{
		ResourceAddress: tfstate.ResourceAddress{Module: `module.db["eu"]`, Type: "aws_subnet", Name: "a"},
		Key:             `["x.y"]`,
	}
	for typed, want := range map[string]bool{
		`module.db`: true, `module.db[ "eu" ]`: true, `module.db["eu"].aws_subnet.a`: true, address.String(): true,
		`module.d`: false, `module.db["us"]`: false, `aws_subnet.a`: false, `module.db["eu"].aws_subnet.a[0]`: false,
	} {
		if target, err := tfstate.ParseTarget(typed); err != nil || target.Contains(address) != want {
			t.Errorf("%s: contains = %v, error %v", typed, !want, err)
		}
	}
	if _, err := tfstate.ParseTarget("aws_subnet.a[eu]"); err == nil {
		t.Error("a key without quotes was accepted")
	}
}

func TestLockInfo(t *testing.T) {
	info, ok := tfstate.ParseLockInfo(fixture(t, "terraform.tflock"))
	if !ok || info.Who != "ci@runner-1" || info.Operation != "OperationTypeApply" || info.Created.Year() != 2027 {
		t.Errorf("got %+v", info)
	}
	if again, _ := tfstate.ParseLockInfo(info.JSON()); again != info {
		t.Errorf("got %+v back", again)
	}
	if _, ok := tfstate.ParseLockInfo([]byte("locked by hand")); ok {
		t.Error("text passed as a lock")
	}
}

func TestAKeychainOpensOnlyWithItsPassphrase(t *testing.T) {
	sealed, err := os.ReadFile("testdata/encrypted.tfstate")
	if err != nil {
		t.Fatal(err)
	}
	keys := tfstate.NewKeyring("fake-passphrase-for-tests")
	state, err := tfstate.Parse(sealed, nil).State(keys)
	if err != nil {
		t.Fatal(err)
	}
	opened := []*tfstate.DerivedKey{state.Key}
	chain := keys.Keychain(keys.Keychain(nil, opened), opened)
	if got := len(keys.Learn(chain)); got != 2 || tfstate.NewKeyring("wrong").Learn(chain) != nil {
		t.Errorf("the right passphrase gets %d keys, or a wrong one gets some", got)
	}
}
