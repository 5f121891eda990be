package mirror

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/capture/capturetest"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

func TestMain(m *testing.M) {
	must(0, flag.Set("rapid.checks", "20")) // Each makes five archives. The command line can ask for more.
	bt.Main(m)
}

const key = "prod/terraform.tfstate"

var (
	epoch = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)
	prod  = backend.Location{Name: "s3://states/" + key}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// lab is a mirror and its identity.
type lab struct {
	*Mirror

	t        *testing.T
	identity *age.HybridIdentity
}

func newLab(t *testing.T) lab { return labAt(t, config.Mirror{URL: t.TempDir()}) }

func labAt(t *testing.T, c config.Mirror) lab {
	identity := must(age.GenerateHybridIdentity())
	c.Recipients = []string{identity.Recipient().String()}
	return lab{must(Open(t.Context(), c)), t, identity}
}

func (l lab) push(from *capturetest.Rig) Pushed { return must(l.Push(l.t.Context(), from.Archive)) }

func (l lab) pull(into *capturetest.Rig) Pulled {
	p := &Puller{Mirror: l.Mirror, Identities: []age.Identity{l.identity}, Archive: into.Archive, Recorder: into.Recorder, MaxSize: capturetest.MaxSize}
	return must(p.Pull(l.t.Context()))
}

// files returns the packs of a directory, by stream and number.
func (l lab) files() []string { return must(filepath.Glob(l.String() + "/*.pack")) }

// forge puts a pack that no archive wrote.
func (l lab) forge(from snapshot.Origin, fill func(*encoder)) {
	var data bytes.Buffer
	name, sealed := newName(newStream(), 1), must(age.Encrypt(&data, l.recipients...))
	e := must(newEncoder(sealed, header{Name: name, Origin: from}))
	fill(e)
	bt.Must(l.t, e.close())
	bt.Must(l.t, sealed.Close())
	bt.Must(l.t, l.folder.Put(l.t.Context(), name, data.Bytes()))
}

// claim writes a snapshot with any content.
func (e *encoder) claim(at backend.Location, version string, written time.Time, data []byte) {
	doc := tfstate.Parse(data, nil)
	e.snapshot(snapshot.Ranked{Snapshot: snapshot.Snapshot{
		Summary: doc.Summary(), Position: snapshot.Position{Written: written}, State: snapshot.State{Location: at},
		Seen: written, Version: version, SHA256: sha256.Sum256(data), Size: doc.Size(),
	}}, doc)
}

func rewrite(t *testing.T, file string, edit func([]byte) []byte) {
	data := edit(must(os.ReadFile(file)))
	bt.Must(t, os.Remove(file))
	bt.Must(t, os.WriteFile(file, data, 0o600))
}

func version(at backend.Location, id string, written time.Time, data []byte) snapshot.Version {
	return snapshot.Version{
		Location: at, Position: snapshot.Position{Written: written}, Seen: time.Now(), ID: id,
		Document: tfstate.Parse(data, nil), SHA256: sha256.Sum256(data),
	}
}

func findings(t *testing.T, rig *capturetest.Rig, q audit.Query) []audit.Finding {
	auditor := &audit.Auditor{Archive: rig.Archive}
	must(auditor.Refresh(t.Context()))
	return must(auditor.Findings(t.Context(), q))
}

// portrait is all that an archive shows, as text to compare.
func portrait(t *testing.T, rig *capturetest.Rig) string {
	shown := []any{findings(t, rig, audit.Query{OnlyOpen: true}), must(rig.Archive.Overviews(t.Context())), must(rig.Archive.Observations(t.Context()))}
	for _, state := range must(rig.Archive.States(t.Context())) {
		h := must(rig.Archive.History(t.Context(), state))
		shown = append(shown, h.Snapshots, h.Locks)
	}
	return string(must(json.MarshalIndent(shown, "", " ")))
}

func wantSound(t *testing.T, rig *capturetest.Rig) {
	t.Helper()
	if damage := must(rig.Archive.Verify(t.Context(), snapshot.VerifyOptions{})).Damage; len(damage) > 0 {
		t.Error(damage)
	}
}

func wantProblems(t *testing.T, pulled Pulled, want ...ProblemKind) {
	t.Helper()
	var got []ProblemKind
	for _, p := range pulled.Problems {
		got = append(got, p.Kind)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("got problems %v, want %v", pulled.Problems, want)
	}
}
