package snapshot

import (
	"context"
	"crypto/hmac"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"
)

// Head identifies the journal up to and including one entry.
type Head struct {
	Seq  int64
	Hash Digest
}

func (h Head) String() string { return fmt.Sprintf("%d:%s", h.Seq, h.Hash) }

// MarshalText makes a Head a string in JSON.
func (h Head) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (h *Head) UnmarshalText(text []byte) (err error) {
	seq, hash, _ := strings.Cut(strings.TrimSpace(string(text)), ":")
	if h.Seq, err = strconv.ParseInt(seq, 10, 64); err != nil || h.Seq < 0 || h.Hash.UnmarshalText([]byte(hash)) != nil {
		return errors.New("a journal head is a number, a colon and 64 hex digits, as `tfblackbox verify` prints it")
	}
	return nil
}

// Head returns the journal's last entry. VerifyOptions.Anchor can later show
// that nothing up to it has changed.
func (a *Archive) Head(ctx context.Context) (Head, error) {
	last, err := first(ctx, a.reader, (*entry).fields, selectEntries+`ORDER BY seq DESC`)
	return deref(last).Head, err
}

// Action is something that a person did with the archive.
type Action string

// The actions that the journal records.
const (
	Export Action = "export"
	Reveal Action = "reveal"
	Unlock Action = "unlock"
	Accept Action = "accept" // its Detail is the reason
	Ran    Action = "run"    // its snapshots are those that its Job wrote; with none, it announces a destroy
	// Restore comes before the write. Its snapshots are the one restored and, if
	// there was one, the one replaced.
	Restore       Action = "restore"
	RestoreFailed Action = "restore-failed"
	Prune         Action = "prune" // its snapshots are those that it removed
	Purge         Action = "purge" // likewise
	// Reseal is written by the first entry after the journal's end was found
	// altered. Without it, that entry's new seal would hide the damage.
	Reseal Action = "reseal"
)

// RestoreOperation is the Operation of the lock that a restore takes.
const RestoreOperation = "tfblackbox-restore"

// Event is a journal entry other than a snapshot.
type Event struct {
	Action    Action    `json:"action"`
	Who       string    `json:"who"`
	State     string    `json:"state,omitempty"`
	Snapshots []ID      `json:"snapshots,omitempty"`
	Detail    string    `json:"detail,omitempty"`
	Revision  string    `json:"revision,omitempty"` // as it was typed
	SHA256    Digest    `json:"sha256,omitzero"`    // of what a restore writes
	Finding   string    `json:"finding,omitempty"`  // or a secret, by its id
	Expires   time.Time `json:"expires,omitzero"`
	Job       *Job      `json:"job,omitempty"`
	Origin    Origin    `json:"origin,omitempty"` // empty unless it was pulled
	At        time.Time `json:"-"`
}

// Log adds an event to the journal, durably.
func (a *Archive) Log(ctx context.Context, e Event) error {
	return a.Write(ctx, func(tx *Tx) error { return tx.Log(e) })
}

// Log adds an event to the journal, dated now and in the current user's name.
func (tx *Tx) Log(e Event) error {
	e.Who = Whoami()
	text, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if _, err := tx.nextSeq(); err != nil {
		return err
	}
	return tx.journal(time.Now(), string(text), nil)
}

// Events returns the journal's events, oldest first.
func (a *Archive) Events(ctx context.Context) ([]Event, error) { return events(ctx, a.reader, "") }

// Acceptances returns the journal's Accept events, oldest first. Those that were
// pulled do not count: anyone who can push could silence a finding.
func (a *Archive) Acceptances(ctx context.Context) ([]Event, error) {
	return events(ctx, a.reader, `AND event ->> 'state' IS NULL AND event ->> 'action' = ? AND event ->> 'origin' IS NULL`, Accept)
}

// PurgesOf returns the journal's purges of the secret with a fingerprint.
func (a *Archive) PurgesOf(ctx context.Context, fingerprint string) ([]Event, error) {
	return events(ctx, a.reader, `AND event ->> 'action' = ? AND event ->> 'finding' = ?`, Purge, fingerprint)
}

func events(ctx context.Context, q querier, conditions string, args ...any) ([]Event, error) {
	return queryEvents(ctx, q, `INDEXED BY events WHERE event != '' `+conditions+` ORDER BY seq`, args...)
}

func queryEvents(ctx context.Context, q querier, clauses string, args ...any) ([]Event, error) {
	entries, err := all(ctx, q, (*entry).fields, selectEntries+clauses, args...)
	if err != nil {
		return nil, err
	}
	events := make([]Event, len(entries))
	for i, e := range entries {
		if err := json.Unmarshal([]byte(e.event), &events[i]); err != nil {
			return nil, fmt.Errorf("%w: journal entry %d: %w", ErrDamaged, e.Seq, err)
		}
		events[i].At = e.at
	}
	return events, nil
}

// Whoami names the person behind this process as user@host.
func Whoami() string {
	name := fmt.Sprintf("uid %d", os.Getuid())
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	if sudo := os.Getenv("SUDO_USER"); sudo != "" && os.Getuid() == 0 {
		name = sudo + " as " + name
	}
	host, _ := os.Hostname() // The user alone still says something.
	return name + "@" + host
}

// entry is a row of the journal.
type entry struct {
	Head

	at    time.Time
	event string
}

const selectEntries = `SELECT seq, hash, at, event FROM journal `

func (e *entry) fields() []any { return []any{&e.Seq, &e.Hash, nanos{&e.at}, &e.event} }

// chain returns the hash that e has if it follows previous. snapshot is the
// snapshot that it records, if any.
func (k keys) chain(previous Digest, e entry, snapshot *Snapshot) Digest {
	m := message{}.text(string(previous[:]), e.event).number(e.Seq, unixNano(e.at))
	if snapshot != nil {
		m = append(m, snapshot.journalled()...)
	}
	return Digest(mac(k.journal, m))
}

// nextSeq returns the number that the next entry will have.
func (tx *Tx) nextSeq() (int64, error) {
	if !tx.intact {
		tx.intact = true
		// A snapshot that lost its entry keeps its number.
		err := tx.sql.QueryRowContext(tx.ctx, `SELECT max(?, coalesce(max(seq), 0)) FROM snapshots`, tx.head.Seq).Scan(&tx.head.Seq)
		if err == nil {
			err = tx.Log(Event{Action: Reseal})
		}
		if err != nil {
			return 0, err
		}
	}
	return tx.head.Seq + 1, nil
}

func (tx *Tx) journal(at time.Time, event string, snapshot *Snapshot) error {
	e := entry{Head: Head{Seq: tx.head.Seq + 1}, at: at, event: event}
	e.Hash = tx.archive.keys.chain(tx.head.Hash, e, snapshot)
	tx.head = e.Head
	return tx.exec(`INSERT INTO journal (seq, hash, at, event) VALUES (?, ?, ?, ?)`, e.Seq, e.Hash[:], nanos{&at}, event)
}

// head returns the journal's last entry, and whether the seal vouches for it.
func (a *Archive) head(ctx context.Context, q querier) (Head, bool, error) {
	last, err := first(ctx, q, (*entry).fields, selectEntries+`ORDER BY seq DESC`)
	if err != nil {
		return Head{}, false, err
	}
	seal, err := first(ctx, q, column[[]byte], `SELECT seal FROM archive`)
	head := deref(last).Head
	return head, hmac.Equal(deref(seal), a.keys.seal(head)), err
}
