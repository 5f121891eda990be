package tfplan_test

import (
	"archive/zip"
	"bytes"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfblackbox/tfblackbox/internal/tfplan"
)

const sample = "testdata/moved-and-replaced-tf1.15.5/"

func must(t testing.TB, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func members(t testing.TB, plan []byte) map[string][]byte {
	archive, err := zip.NewReader(bytes.NewReader(plan), int64(len(plan)))
	must(t, err)
	contents := map[string][]byte{}
	for _, member := range archive.File {
		r, err := member.Open()
		must(t, err)
		contents[member.Name], err = io.ReadAll(r)
		must(t, err)
	}
	return contents
}

// pack stores members as they are, and has those in claims lie about their size.
func pack(t testing.TB, contents map[string][]byte, claims ...zip.FileHeader) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, content := range contents {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: name})
		must(t, err)
		_, err = w.Write(content)
		must(t, err)
	}
	for _, header := range claims {
		w, err := archive.CreateRaw(&header)
		must(t, err)
		_, err = w.Write(make([]byte, header.CompressedSize64))
		must(t, err)
	}
	must(t, archive.Close())
	return packed.Bytes()
}

func varint(number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), value)
}

func message(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

// understand is all that a check asks of a plan.
func understand(data []byte) error {
	plan, err := tfplan.Read(data, nil)
	if err != nil {
		return err
	}
	config, err := plan.Config()
	if err != nil {
		return err
	}
	plan.SensitiveVariables()
	for _, change := range plan.Changes {
		change.Objects()
		config.Moves.From(change.Address.Instance())
		config.Removal(change.Address.Instance())
	}
	return nil
}

func TestDamageIsNamed(t *testing.T) {
	saved, shown := load(t, sample+"plan.tfplan"), load(t, sample+"plan.json")
	with := func(name string, content []byte) []byte {
		contents := members(t, saved)
		contents[name] = content
		return pack(t, contents)
	}
	changes := members(t, saved)["tfplan"]
	withChange := func(action uint64, value []byte) []byte {
		return with("tfplan", slices.Concat(changes, message(3, message(13, []byte("a.b")), message(9, varint(1, action), message(2, message(1, value))))))
	}
	const msgpackNil, msgpackListOfOne = 0xc0, 0x91
	half := zip.FileHeader{Name: "half", UncompressedSize64: tfplan.MaxSize / 2}
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"changes cut short":    {with("tfplan", changes[:len(changes)-1]), "truncated or damaged"},
		"state cut short":      {with("tfstate", []byte(`{"version": 4, "resources": [`)), "its member tfstate"},
		"value cut short":      {withChange(1, []byte{msgpackListOfOne}), "truncated or damaged"},
		"value too deep":       {withChange(1, bytes.Repeat([]byte{msgpackListOfOne}, 100_000)), "nests deeper"},
		"unknown version":      {with("tfplan", slices.Concat(changes, varint(1, 4))), "plan format version 4"},
		"unknown action":       {withChange(99, []byte{msgpackNil}), "action 99"},
		"shown version":        {bytes.Replace(shown, []byte(`"1.2"`), []byte(`"2.0"`), 1), `plan format version "2.0"`},
		"shown action":         {bytes.Replace(shown, []byte(`"delete"`), []byte(`"teleport"`), 1), "teleport"},
		"bomb":                 {pack(t, members(t, saved), half, half), "expands past the limit of 1024 MiB"},
		"bomb that hides":      {pack(t, members(t, saved), zip.FileHeader{Name: "small", CompressedSize64: 1 << 20, UncompressedSize64: 1}), `"small"`},
		"broken configuration": {with("tfconfig/m-/main.tf", []byte("\nmoved {")), "main.tf:2: it does not parse"},
		"a state":              {members(t, saved)["tfstate"], "neither a plan"},
		"another zip":          {pack(t, map[string][]byte{"plan.tfplan": saved}), "neither a plan"},
		"0.11":                 {[]byte("tfplan\x02"), "0.11"},
	} {
		if err := understand(c.data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestNoStartOfAPlanIsAPlan(t *testing.T) {
	for _, name := range []string{"plan.tfplan", "plan.json"} {
		whole := bytes.TrimSpace(load(t, sample+name))
		must(t, understand(whole))
		for n := range whole {
			if err := understand(whole[:n]); err == nil || n > 200 && !strings.Contains(err.Error(), "truncated") {
				t.Fatalf("%d bytes of %s: got %v", n, name, err)
			}
		}
	}
}

// FuzzRead takes its input for a whole plan, and for the list of changes in one,
// which mutation would not get past a zip's checksums.
func FuzzRead(f *testing.F) {
	names, _ := filepath.Glob("testdata/*/plan.*")
	for _, name := range names {
		data := load(f, name)
		if f.Add(data); bytes.HasPrefix(data, []byte("PK")) {
			f.Add(members(f, data)["tfplan"])
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, plan := range [][]byte{data, pack(t, map[string][]byte{"tfplan": data, "tfstate": nil})} {
			if err := understand(plan); err != nil && len(err.Error()) > 1000 {
				t.Errorf("the error quotes the plan: %v", err)
			}
		}
	})
}
