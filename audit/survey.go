package audit

import (
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Survey is an audit of files as they are now, with no archive and so no
// history. It is safe for concurrent use.
type Survey struct {
	key  string // of fingerprints, which therefore link nothing beyond this survey
	keys *tfstate.Keyring

	mu       sync.Mutex
	sources  []string
	files    int
	observed []observation
	findings []Finding
	stories  anthology
}

// NewSurvey returns an empty Survey. keys may be nil.
func NewSurvey(keys *tfstate.Keyring) *Survey {
	return &Survey{key: rand.Text(), keys: keys, stories: anthology{stories: map[string]*Story{}}}
}

func (s *Survey) fingerprint(secret string) string {
	return snapshot.Fingerprint([]byte(s.key), secret)
}

// Inspector returns one for the files of a source.
func (s *Survey) Inspector(source string) *artifact.Inspector {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sources = append(s.sources, source)
	return artifact.NewInspector(source, s.keys, s.fingerprint)
}

// Sources returns those that were surveyed.
func (s *Survey) Sources() []string { return s.sources }

// Add surveys a file. It passes over one that is not Terraform's.
func (s *Survey) Add(in *artifact.Inspector, entry backend.Entry, store string, data []byte) {
	location := backend.Location{Store: store, Name: entry.Name}
	observe := func(aspect snapshot.Aspect, facts artifact.Facts) observation {
		return observation{in.Observation(location, entry.Modified, aspect, facts), facts}
	}
	if facts, ok := in.Inspect(entry.Name, artifact.Named(entry.Name), data); ok {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.files++; facts.Notable() {
			s.observed = append(s.observed, observe(snapshot.OfContent, facts), observe(snapshot.OfExposure, in.Exposure(entry.Name, facts.Kind)))
		}
		return
	}
	doc := tfstate.Parse(data, nil)
	if len(data) == 0 || !doc.Summary().IsState() && !backend.NamedAsState(entry.Name) {
		if len(data) > 0 && in.IsSource(entry.Name) { // Whoever named it expects an answer.
			s.Skip(entry, store, errors.New("it is no state, plan, backend cache or configuration file"))
		}
		return
	}
	version := &snapshot.Snapshot{ID: 1, Summary: doc.Summary(), Position: snapshot.Position{Written: entry.Modified}}
	c := &stateCase{
		record:  newRecord(&snapshot.History{State: snapshot.State{Location: location}, Snapshots: []*snapshot.Snapshot{version}}),
		dossier: &timeline.Dossier{Last: version.ID}, observed: []observation{observe(snapshot.OfExposure, in.Exposure(entry.Name, artifact.State))},
	}
	if state, err := doc.State(s.keys); err != nil {
		c.dossier.Unreadable = err.Error()
	} else {
		census := timeline.NewCensus(c.dossier, s.fingerprint, nil)
		census.Count(version, timeline.Nothing(), state)
		census.Close()
	}
	findings := c.secretFindings()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files++
	s.findings = append(s.findings, findings...)
	s.stories.addState(c.History, c.dossier.Secrets)
}

// Skip notes a file that may be Terraform's and could not be read.
func (s *Survey) Skip(entry backend.Entry, store string, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := notScanned(raise(NotScanned, backend.Location{Store: store, Name: entry.Name}, entry.Modified), cause.Error())
	f.Severity = blindness(artifact.Named(entry.Name))
	s.findings = append(s.findings, f)
}

// Result returns what was found, and in how many files it was looked for. It
// comes once, after the last Add.
func (s *Survey) Result() (findings []Finding, stories []Story, files int) {
	slices.SortFunc(s.observed, func(a, b observation) int { return a.Since.Compare(b.Since) })
	dirs := byDirectory(s.observed)
	world := surveyed{}
	for _, d := range dirs {
		if cache, found := d.cache(); found {
			world[cache.Backend.Target] = append(world[cache.Backend.Target], d)
		}
	}
	for _, d := range dirs {
		s.findings = append(s.findings, d.findings(world)...)
		s.stories.addFiles(d)
	}
	for i, f := range s.findings { // Without an archive, only the configuration can accept.
		s.findings[i].Fix = strings.TrimSuffix(f.Fix, "\n"+accepting(f))
		if f.Rule == NotScanned && f.Severity == Medium { // A gate must not pass what it could not see.
			s.findings[i].Severity = High
		}
	}
	Sort(s.findings)
	return slices.CompactFunc(s.findings, func(a, b Finding) bool { return a.ID == b.ID }), s.stories.list(), s.files
}

func byDirectory(observed []observation) (dirs []*directory) {
	known := map[backend.Location]*directory{}
	for _, o := range observed {
		location := backend.Location{Store: o.Store, Name: o.Dir}
		if known[location] == nil {
			known[location] = &directory{Location: location}
			dirs = append(dirs, known[location])
		}
		known[location].observed = append(known[location].observed, o)
	}
	return dirs
}

// surveyed is the world of a Survey: its directories, by the state that they use.
type surveyed map[string][]*directory

func (s surveyed) directories(topic string) []*directory { return s[topic] }
func (surveyed) recorded(observation) *record            { return nil }
func (surveyed) covered(observation) bool                { return true } // Recording is not the question.
func (surveyed) plans(string) []*artifact.Plan           { return nil }
