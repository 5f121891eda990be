package mirror

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"strings"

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
