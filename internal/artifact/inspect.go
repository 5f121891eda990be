package artifact

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/leak"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// maxCacheSize is far above any backend's settings.
const maxCacheSize = 1 << 20

// Inspector reads the files of one source. It is safe for concurrent use.
type Inspector struct {
	// Workdir is set if the source is a directory's TF_DATA_DIR, which may be anywhere.
	Workdir string

	source      string
	keys        *tfstate.Keyring
	fingerprint func(string) string
	repos       *leak.Repos // nil for a bucket
}

// NewInspector returns one for the source at path. keys may be nil.
func NewInspector(source string, keys *tfstate.Keyring, fingerprint func(string) string) *Inspector {
	in := &Inspector{source: source, keys: keys, fingerprint: fingerprint}
	if filepath.IsAbs(source) {
		in.repos = leak.NewRepos(source)
	}
	return in
}

// IsSource reports whether the source is this one file.
func (in *Inspector) IsSource(name string) bool { return name == in.source }

// Worthwhile reports whether a file that starts with head may be a state, a
// backend cache or a plan.
func Worthwhile(head []byte) bool {
	return tfstate.MayBeState(head) || tfplan.MayBePlan(head) || tfplan.IsShownState(head)
}

// Inspect returns the facts of a file, which is of the kind that its name shows
// or, for "", of whatever kind its content does. It reports false for none.
func (in *Inspector) Inspect(name string, kind Kind, data []byte) (Facts, bool) {
	if len(data) == 0 && in.isDeleted(name) {
		return Facts{Kind: committable(name), Unscanned: "it is gone from the work tree, and git's copy is not read"}, true
	}
	if kind == "" {
		kind = byContent(data)
	}
	facts := Facts{Kind: kind}
	if kind.TooLarge(int64(len(data))) {
		facts.Unscanned = fmt.Sprintf("it is larger than the limit of %d MiB", MaxSize>>20)
		return facts, !isGuess(name)
	}
	var leaks []leak.Leak
	var err error
	switch kind {
	case Cache:
		leaks, err = in.cache(&facts, name, data)
	case Config, Terragrunt, Settings:
		leaks, err = in.config(&facts, name, data)
		if err != nil && len(leaks) == 0 && isGuess(name) {
			return Facts{}, false
		}
	case Modules:
		leaks, err = leak.InModules(data)
	case ShownState:
		leaks, err = shownState(data)
	case ModuleGit:
		leaks, err = leak.InGitConfig(data)
	default:
		if kind == "" && !tfplan.MayBePlan(data[:min(len(data), tfstate.SniffSize)]) {
			return facts, false
		}
		if leaks, err = in.plan(&facts, data); kind == "" && errors.Is(err, tfplan.ErrNotPlan) {
			return facts, false
		}
	}
	if err != nil {
		facts.Unscanned = err.Error()
	}
	for _, l := range leaks {
		if l.Unscanned() {
			facts.Unscanned = l.Place + " is over a limit of the scan, or does not parse"
		} else {
			facts.Leaks = append(facts.Leaks, Leak{Class: l.Class, Place: l.Place, Line: l.Line, Kind: l.Kind, Secret: in.fingerprint(l.Value), InConfig: l.InConfig})
		}
	}
	return facts, true
}

// byContent leaves out plans, which only reading them tells from other files.
func byContent(data []byte) Kind {
	switch {
	case tfplan.IsShownState(data):
		return ShownState
	case len(data) < maxCacheSize && gjson.GetBytes(tfstate.UTF8(data), "backend.type").Exists() &&
		tfstate.Parse(data, nil).Summary().Format == tfstate.BackendCache:
		return Cache
	default:
		return ""
	}
}

func shownState(data []byte) ([]leak.Leak, error) {
	state, err := tfplan.ReadShownState(data)
	if err != nil {
		return nil, err
	}
	return append(leak.InResources(state.Resources()), leak.InOutputs(state)...), nil
}

func (in *Inspector) workdir(name string, kind Kind) string {
	if in.Workdir != "" {
		return in.Workdir
	}
	return Workdir(name, kind)
}

func (in *Inspector) cache(facts *Facts, name string, data []byte) ([]leak.Leak, error) {
	b, err := tfconfig.ParseCache(data)
	if err == nil && len(data) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		return nil, err
	}
	workdir := in.workdir(name, Cache)
	facts.Backend, facts.Seat = newBackend(b, workdir, in.fingerprint), seat(Unit(workdir))
	return leak.InBackend(b), nil
}

func (in *Inspector) config(facts *Facts, name string, data []byte) ([]leak.Leak, error) {
	source := tfconfig.NewSource(filepath.Base(name), data)
	if isVariables(name) && !namedAsBackendSettings(name) {
		return in.variables(name, source)
	}
	text, dir := source.Text, filepath.Dir(name)
	if filepath.Base(name) == "terragrunt.hcl" && Unit(dir) == dir {
		facts.Digest, facts.Seat = in.fingerprint(strings.Join(strings.Fields(string(text)), " ")), seat(dir)
	}
	leaks, err := leak.InConfig(source)
	if err != nil || facts.Kind != Config || !tfconfig.MayDeclareBackend(text) && !bytes.Contains(text, []byte("moved")) {
		return leaks, err
	}
	file, err := source.File()
	if err != nil {
		return leaks, err
	}
	if block := file.Backend; block != nil {
		facts.Backend = newBackend(tfconfig.Backend{Type: block.Type, Settings: block.Settings}, dir, in.fingerprint)
		facts.Backend.Line = block.Line
	}
	for _, m := range file.Moved {
		facts.Moves = append(facts.Moves, Move{m.From, m.To})
	}
	return leaks, nil
}

func (in *Inspector) plan(facts *Facts, data []byte) ([]leak.Leak, error) {
	facts.Kind = SavedPlan
	plan, err := tfplan.Read(data, in.keys)
	if err != nil {
		facts.Sealed = errors.Is(err, tfstate.ErrNoPassphrase) || errors.Is(err, tfstate.ErrWrongPassphrase)
		return nil, err
	}
	leaks := leak.InPlan(plan)
	var mask secret.Mask // An instance's key can be a secret.
	for _, l := range leaks {
		mask.Add(secret.Hits{{Value: l.Value}})
	}
	facts.Plan = &Plan{Lineage: plan.Lineage, Serial: plan.Serial}
	for _, c := range plan.Changes {
		if !c.Address.Data && (c.Action != tfplan.NoOp || c.Previous != "" || c.Importing) {
			facts.Plan.Changes = append(facts.Plan.Changes, Change{mask.Redact(c.Address.String()), mask.Redact(c.Previous), c.Action, c.Importing})
		}
	}
	if plan.Saved && !bytes.HasPrefix(data, []byte("PK")) {
		return nil, nil // Encrypted, it gives nothing away.
	}
	return leaks, nil
}

// Exposure returns who else can get at a file.
func (in *Inspector) Exposure(name string, kind Kind) Facts {
	facts := Facts{Kind: kind}
	if in.repos == nil {
		return facts
	}
	facts.Readable = leak.ReadableByOthers(name)
	if kind == State || kind == ShownState || kind == SavedPlan || kind == Cache || kind == Settings {
		var err error
		if facts.Tracked, err = in.repos.Tracked(name); err != nil {
			facts.Untold = err.Error()
		}
	}
	return facts
}

// Observation returns facts as the archive keeps them.
func (in *Inspector) Observation(l backend.Location, since time.Time, aspect snapshot.Aspect, facts Facts) snapshot.Observation {
	o := snapshot.Observation{Location: l, Aspect: aspect, Topic: facts.Topic(), Since: since, Facts: facts.Encode()}
	if facts.Kind != State {
		o.Dir = Unit(in.workdir(l.Name, facts.Kind))
	}
	return o
}
