package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// snapshotJSON is a snapshot wherever JSON output has one. Fields are only ever added.
type snapshotJSON struct {
	ID           snapshot.ID     `json:"id"`
	State        string          `json:"state"`
	Serial       int64           `json:"serial"`
	Lineage      string          `json:"lineage"`
	SHA256       snapshot.Digest `json:"sha256"`
	Size         int64           `json:"size"`
	Instances    int             `json:"instances"`
	Format       tfstate.Format  `json:"format"`
	Defect       string          `json:"defect,omitempty"`
	Tool         string          `json:"terraform_version,omitempty"`
	Written      time.Time       `json:"written_at"`
	Seen         time.Time       `json:"seen_at"`
	Version      string          `json:"version_id,omitempty"`
	Via          snapshot.Via    `json:"via,omitempty"`
	Origin       snapshot.Origin `json:"origin,omitempty"`
	Intermediate bool            `json:"intermediate"`
	RestoreOf    *snapshot.ID    `json:"restore_of,omitempty"`
	Lock         *lockJSON       `json:"lock,omitempty"`
	Job          *snapshot.Job   `json:"job,omitempty"`
	Changes      *diff.Counts    `json:"changes,omitempty"` // of its whole run
}

type lockJSON struct {
	ID        string    `json:"id"`
	Who       string    `json:"who"`
	Operation string    `json:"operation"`
	Acquired  time.Time `json:"acquired_at"`
}

func newSnapshotJSON(s *snapshot.Snapshot) snapshotJSON {
	j := snapshotJSON{
		ID: s.ID, State: s.State.Name, Serial: s.Serial, Lineage: s.Lineage, SHA256: s.SHA256, Size: s.Size, Instances: s.Instances,
		Format: s.Format, Defect: s.Defect, Tool: s.Tool, Written: s.Written.UTC(), Seen: s.Seen.UTC(), Version: s.Version, Via: s.Via,
		Origin: s.Origin, Intermediate: s.Intermediate, Job: s.Job,
	}
	if s.Restore != nil {
		j.RestoreOf = &s.Restore.Snapshots[0]
	}
	if l := s.Lock; l != nil {
		j.Lock = &lockJSON{ID: l.ID, Who: l.Who, Operation: l.Operation, Acquired: l.Acquired.UTC()}
	}
	return j
}

// momentJSON is a snapshot where JSON output only refers to one.
type momentJSON struct {
	ID        snapshot.ID   `json:"id"`
	Serial    int64         `json:"serial"`
	Written   time.Time     `json:"written_at"`
	Who       string        `json:"who,omitempty"`
	Operation string        `json:"operation,omitempty"`
	Job       *snapshot.Job `json:"job,omitempty"`
}

func newMomentJSON(s *snapshot.Snapshot) *momentJSON {
	if s == nil {
		return nil
	}
	by := s.Author()
	return &momentJSON{s.ID, s.Serial, s.Written.UTC(), by.Who, by.Operation, s.Job}
}

// moment says in words when a snapshot was written, and by whom.
func moment(s *snapshot.Snapshot) string {
	text := fmt.Sprintf("%s, %s, %s", s.ID, s.Describe(), when(s.Written))
	if by := s.Author(); by.Who != "" {
		text += ", " + strings.TrimSpace(by.Operation+" by "+by.Who)
	}
	return joinNotes(text, s.Job.Links())
}

func when(t time.Time) string { return t.Local().Format(time.DateTime) } //nolint:gosmopolitan // People read their own clock.

func count[N int | int64](n N, noun string) string { return english.Plural(int(n), noun, "") }

func conditionStyle(s *snapshot.Snapshot) terminal.Style {
	if s.Format.Whole() {
		return terminal.Plain
	}
	return terminal.Red
}

func joinNotes(notes ...string) string {
	return strings.Join(filter(notes, func(note string) bool { return note != "" }), ", ")
}

func problemLabel(p snapshot.Problem) terminal.Styled {
	if p.Kind.Failure() {
		return terminal.Red.Of(p.Kind + ":")
	}
	return terminal.Yellow.Of(p.Kind + ":")
}
