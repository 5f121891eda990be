package snapshot

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

const minKeyLength = 32

// keys are derived from the archive's key, one for each purpose.
type keys struct {
	content     cipher.AEAD
	journal     []byte
	fingerprint []byte
	check       []byte
}

// createKey makes a key file unless there is one.
func createKey(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	dir := filepath.Dir(path)
	if err := renameio.WriteFile(path, []byte(rand.Text()+rand.Text()+"\n"), 0o600, renameio.WithTempDir(dir)); err != nil {
		return fmt.Errorf("create its key: %w", err)
	}
	return errors.Join(HandOver(path), syncDir(dir))
}

func loadKeys(opts Options) (keys, error) {
	secret := []byte(opts.Key)
	if opts.Key == "" {
		var err error
		if secret, err = os.ReadFile(opts.KeyFile); errors.Is(err, fs.ErrNotExist) {
			return keys{}, fmt.Errorf("its key %s is missing; put it back, or say where it is with --key-file or TFBLACKBOX_KEY", opts.KeyFile)
		} else if err != nil {
			return keys{}, err
		}
	}
	if secret = bytes.TrimSpace(tfstate.UTF8(secret)); len(secret) < minKeyLength {
		return keys{}, fmt.Errorf("its key has fewer than %d characters; `openssl rand -hex 32` makes a good one", minKeyLength)
	}
	derived, err := hkdf.Key(sha256.New, secret, nil, "tfblackbox archive 1", 4*32)
	if err != nil {
		return keys{}, err
	}
	block, err := aes.NewCipher(derived[:32])
	if err != nil {
		return keys{}, err
	}
	content, err := cipher.NewGCMWithRandomNonce(block)
	return keys{content: content, journal: derived[32:64], fingerprint: derived[64:96], check: derived[96:]}, err
}

// seal vouches that head is the journal's last entry, so that cutting entries
// off the end shows.
func (k keys) seal(head Head) []byte {
	return mac(k.journal, message{}.text("seal").number(head.Seq).text(string(head.Hash[:])))
}

// warrant vouches that a snapshot's content was taken away on purpose.
func (k keys) warrant(seq int64, by Action) []byte {
	return mac(k.journal, message{}.text("removed", string(by)).number(seq))[:16]
}

func mac(key []byte, m message) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(m)
	return h.Sum(nil)
}

// message is an unambiguous encoding of values that are hashed or authenticated.
type message []byte

func (m message) number(numbers ...int64) message {
	for _, n := range numbers {
		m = binary.AppendVarint(m, n)
	}
	return m
}

func (m message) text(texts ...string) message {
	for _, s := range texts {
		m = append(m.number(int64(len(s))), s...)
	}
	return m
}

// Fingerprint names a secret without giving it away. Only the archive's key
// links the two.
func (a *Archive) Fingerprint(secret string) string { return Fingerprint(a.keys.fingerprint, secret) }

// Fingerprint is Archive.Fingerprint under another key.
func Fingerprint(key []byte, secret string) string {
	return fmt.Sprintf("s-%.8x", mac(key, message{}.text("secret", secret)))
}
