package audit_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

var epoch = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

// failer is a *testing.T or a *rapid.T.
type failer interface {
	Helper()
	Fatal(args ...any)
}

func check(t failer, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// A write is a line of a story: "KEY LINEAGE@SERIAL OBJECTS", where each letter
// of OBJECTS is a resource, or "KEY empty", "KEY corrupt", "KEY deleted" or "KEY wiped". An
// upper-case letter is another object at the address of its lower case. "KEY lock
// WHO" and "KEY unlock" go round the writes that they cover. Lines are a minute apart.
type write struct {
	state backend.Location
	at    time.Time
	data  []byte // nil for a deletion
	wiped bool
	lock  *snapshot.Lock
}

func parseStory(story string) (writes []write) {
	held := map[string]*snapshot.Lock{}
	for i, line := range strings.Split(story, ";") {
		words := append(strings.Fields(line), "")
		w := write{state: backend.Location{Name: "s3://b/" + words[0]}, at: epoch.Add(time.Duration(i) * time.Minute)}
		switch words[1] {
		case "deleted", "wiped":
			w.wiped = words[1] == "wiped"
		case "empty":
			w.data = []byte{}
		case "corrupt":
			w.data = []byte(`{"version": 4, "serial": 7, "lineage": "L", "resources": [`)
		case "lock":
			w.lock = &snapshot.Lock{Status: snapshot.LockHeld, Until: snapshot.UntilFurtherNotice, Lock: backend.Lock{
				Kind: backend.ObjectLock, Key: strconv.Itoa(i), Acquired: w.at,
				LockInfo: tfstate.LockInfo{ID: strconv.Itoa(i), Who: words[2], Operation: "OperationTypeApply"},
			}}
			held[words[0]] = w.lock
		case "unlock":
			held[words[0]].Status, held[words[0]].Until = snapshot.LockReleased, w.at
			continue
		default:
			lineage, serial, _ := strings.Cut(words[1], "@")
			n, _ := strconv.Atoi(serial)
			var objects []string
			for _, letter := range words[2] {
				objects = append(objects, fmt.Sprintf("aws_vpc.%s=vpc-0123456789%x", strings.ToLower(string(letter)), letter))
			}
			w.data = statetest.JSON(lineage, n, objects...)
		}
		writes = append(writes, w)
	}
	return writes
}

type lab struct {
	*audit.Auditor

	t *testing.T
}

func newLab(t *testing.T) lab {
	archive, err := snapshot.Open(t.Context(), snapshot.Options{Dir: t.TempDir(), Create: true})
	check(t, err)
	t.Cleanup(func() { check(t, archive.Close()) })
	return lab{&audit.Auditor{Archive: archive}, t}
}

// record stores writes as a bucket's versions, and audits.
func (l lab) record(writes ...write) {
	check(l.t, l.Archive.Write(l.t.Context(), func(tx *snapshot.Tx) error {
		for _, w := range writes {
			if w.lock != nil {
				check(l.t, tx.PutLock(w.state, *w.lock))
				continue
			}
			v := snapshot.Version{Location: w.state, Position: snapshot.Position{Written: w.at}, Listed: true, Wiped: w.wiped, Seen: time.Now(), ID: w.at.String()}
			if w.data != nil {
				v.Document, v.SHA256 = tfstate.Parse(w.data, nil), sha256.Sum256(w.data)
			}
			_, _, err := tx.Add(v)
			check(l.t, err)
		}
		return nil
	}))
	_, err := l.Refresh(l.t.Context())
	check(l.t, err)
}

func (l lab) findings(q audit.Query) []audit.Finding {
	findings, err := l.Findings(l.t.Context(), q)
	check(l.t, err)
	return findings
}

// verdicts returns each finding as "KEY RULE", followed by its severity if that
// is not the rule's own, and its status if that is not open.
func (l lab) verdicts() string {
	var list []string
	for _, f := range l.findings(audit.Query{}) {
		text := strings.TrimPrefix(f.Location, "s3://b/") + " " + string(f.Rule)
		if d, _ := f.Rule.Describe(); d.Severity != f.Severity {
			text += " " + f.Severity.String()
		}
		if f.Status != audit.Open {
			text += " " + string(f.Status)
		}
		if f.Rule != audit.CaptureGap {
			list = append(list, text)
		}
	}
	slices.Sort(list)
	return strings.Join(list, "; ")
}

// GoString keeps a failed property's report short.
func (w write) GoString() string { return w.at.Format("15:04 ") + w.state.Name }
