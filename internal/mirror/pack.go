package mirror

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// A pack is one age file. Numbers are unsigned varints.
//
//	pack    = age(magic zstd(header record* end))
//	header  = length JSON
//	record  = length JSON edit*     edits follow a snapshot, up to its size
//	edit    = length<<1 text
//	        | length<<1|1 offset    copy from the snapshot before it in the pack
//	end     = 0
const (
	magicPrefix = "tfblackbox pack "
	magic       = magicPrefix + "1\n"
	window      = 8 << 20 // zstd's
)

// quota is where a writer starts another pack.
var quota = snapshot.Quota{Count: 4096, Bytes: 4 << 30, Novel: 64 << 20}

type header struct {
	Name           string          `json:"name"`
	Origin         snapshot.Origin `json:"origin"`
	Created        time.Time       `json:"created"`
	FingerprintKey []byte          `json:"fingerprint_key,omitempty"`
}

// record has a location, unless it is an event, and one other field.
type record struct {
	Store string `json:"store,omitempty"`
	Name  string `json:"name,omitempty"`

	Snapshot    *snapshotRecord    `json:"snapshot,omitempty"`
	Lock        *lockRecord        `json:"lock,omitempty"`
	Observation *observationRecord `json:"observation,omitempty"`
	Event       *eventRecord       `json:"event,omitempty"`
}

// snapshotRecord leaves out whatever can be told from the content.
type snapshotRecord struct {
	Written  time.Time       `json:"written"`
	Tie      int64           `json:"tie,omitempty"`
	Rank     int64           `json:"rank"`
	Seen     time.Time       `json:"seen"`
	Version  string          `json:"version,omitempty"`
	Via      snapshot.Via    `json:"via,omitempty"`
	Unlocked bool            `json:"unlocked,omitempty"`
	Deleted  bool            `json:"deleted,omitempty"`
	Wiped    bool            `json:"wiped,omitempty"`
	SHA256   snapshot.Digest `json:"sha256,omitzero"`
	Size     int64           `json:"size"`
}

type lockRecord struct {
	Key       string              `json:"key"`
	Kind      backend.LockKind    `json:"kind"`
	Status    snapshot.LockStatus `json:"status"`
	Acquired  time.Time           `json:"acquired"`
	Until     time.Time           `json:"until"`
	Malformed bool                `json:"malformed,omitempty"`
	ID        string              `json:"id,omitempty"`
	Operation string              `json:"operation,omitempty"`
	Who       string              `json:"who,omitempty"`
	Tool      string              `json:"tool,omitempty"`
	Created   time.Time           `json:"created,omitzero"`
}

type observationRecord struct {
	Aspect snapshot.Aspect `json:"aspect"`
	Dir    string          `json:"dir,omitempty"`
	Topic  string          `json:"topic,omitempty"`
	Since  time.Time       `json:"since"`
	Until  time.Time       `json:"until,omitzero"`
	Facts  string          `json:"facts"`
}

type eventRecord struct {
	snapshot.Event

	At time.Time `json:"at"`
}

// A pack's name is its stream, its number in that from 1, and a nonce. The
// numbers show when one is missing. The nonce keeps two pushes from one archive,
// or from copies of it, from writing the same name.
var namePattern = regexp.MustCompile(`^([a-z2-7]{16})-(\d{8,12})-[a-z2-7]{8}\.pack$`)

func newStream() string { return strings.ToLower(rand.Text()[:16]) }

func newName(stream string, number int64) string {
	return fmt.Sprintf("%s-%08d-%s.pack", stream, number, strings.ToLower(rand.Text()[:8]))
}

func parseName(name string) (stream string, number int64, ok bool) {
	parts := namePattern.FindStringSubmatch(name)
	if parts == nil {
		return "", 0, false
	}
	number, err := strconv.ParseInt(parts[2], 10, 64)
	return parts[1], number, err == nil
}
