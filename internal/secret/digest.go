package secret

import (
	"crypto/md5"  //nolint:gosec // To recognise hashes that providers made.
	"crypto/sha1" //nolint:gosec // Likewise.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"strings"
	"sync"
)

// digest is the start of a hash, as long as the shortest kind.
type digest [md5.Size]byte

// digestSet recognises the unkeyed hashes of some values. It hashes nothing
// until it is asked about text that could be a hash.
type digestSet struct {
	mutex   sync.Mutex
	pending []string
	digests map[digest]struct{}
}

func (d *digestSet) add(value string) { d.pending = append(d.pending, value) }

// has reports whether text is the hash of a value, in hex or base64.
func (d *digestSet) has(text string) bool {
	sum, ok := parseDigest(text)
	if !ok {
		return false
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, value := range d.pending {
		d.hash([]byte(value))
		if decoded, ok := wholeBase64(value); ok {
			d.hash(decoded)
		}
	}
	d.pending = nil
	_, ok = d.digests[sum]
	return ok
}

func (d *digestSet) hash(data []byte) {
	if d.digests == nil {
		d.digests = make(map[digest]struct{}, 4*len(d.pending))
	}
	a, b, c, e := md5.Sum(data), sha1.Sum(data), sha256.Sum256(data), sha512.Sum512(data) //nolint:gosec // See the imports.
	for _, sum := range [...][]byte{a[:], b[:], c[:], e[:]} {
		d.digests[digest(sum)] = struct{}{}
	}
}

func parseDigest(text string) (digest, bool) {
	var sum []byte
	if len(text)%2 == 0 && isDigestSize(len(text)/2) && isHex(text) {
		sum, _ = hex.DecodeString(text) // checked above
	} else if isDigestSize(len(strings.TrimRight(text, "=")) * 6 / 8) {
		sum, _ = wholeBase64(text)
	}
	if !isDigestSize(len(sum)) {
		return digest{}, false
	}
	return digest(sum), true
}

func isDigestSize(n int) bool {
	return n == md5.Size || n == sha1.Size || n == sha256.Size || n == sha512.Size
}
