package tfstate

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
)

// Errors from Keyring.Decrypt.
var (
	ErrNoPassphrase    = errors.New("it is encrypted by OpenTofu; set TFBLACKBOX_PASSPHRASE or use --passphrase-file")
	ErrWrongPassphrase = errors.New("it is encrypted by OpenTofu, and the passphrase given does not open it")
	ErrKeyProvider     = errors.New("it is encrypted by OpenTofu with a key provider other than pbkdf2, so only its exact bytes can be exported and restored")
)

// maxIterations keeps an untrusted file from buying minutes of work. OpenTofu's
// default is 600,000.
const maxIterations = 20_000_000

// envelope is how OpenTofu wraps an encrypted state or plan. A plan's has no
// serial or lineage.
type envelope struct {
	Serial  int64             `json:"serial"`
	Lineage string            `json:"lineage"`
	Meta    map[string][]byte `json:"meta"`
	Data    []byte            `json:"encrypted_data"`
	Version string            `json:"encryption_version"`
}

// derivation is the metadata of the pbkdf2 key provider.
type derivation struct {
	Salt       []byte `json:"salt"`
	Iterations int    `json:"iterations"`
	Hash       string `json:"hash_function"`
	KeyLength  int    `json:"key_length"`
}

var derivationHashes = map[string]func() hash.Hash{"sha256": sha256.New, "sha512": sha512.New}

// Keyring opens what OpenTofu encrypted with its pbkdf2 key provider and the
// aes_gcm method. A nil Keyring has no passphrases. It is safe for concurrent
// use.
type Keyring struct {
	passphrases []string
	ciphers     sync.Map // passphrase and metadata to cipher.AEAD: each derivation takes a fifth of a second
}

// NewKeyring returns a Keyring that tries each passphrase in turn, since a
// history may span a change of passphrase.
func NewKeyring(passphrases ...string) *Keyring { return &Keyring{passphrases: passphrases} }

// HasPassphrase reports whether k could open anything.
func (k *Keyring) HasPassphrase() bool { return k != nil && len(k.passphrases) > 0 }

// Decrypt returns the content of an encrypted state or plan.
func (k *Keyring) Decrypt(sealed []byte) ([]byte, error) {
	_, _, plain, err := k.open(sealed)
	return plain, err
}

// EncryptLike encrypts a state under the key that opens like.
func (k *Keyring) EncryptLike(like, plain []byte) ([]byte, error) {
	e, aead, _, err := k.open(like)
	if err != nil {
		return nil, err
	}
	s := Parse(plain, nil).Summary()
	e.Serial, e.Lineage, e.Data = s.Serial, s.Lineage, aead.Seal(nil, nil, plain, nil)
	return marshal(e), nil
}

func (k *Keyring) open(sealed []byte) (e envelope, aead cipher.AEAD, plain []byte, err error) {
	if json.Unmarshal(UTF8(sealed), &e) != nil {
		return e, nil, nil, errors.New("its encryption envelope is damaged")
	}
	failure := ErrKeyProvider
	for _, name := range slices.Sorted(maps.Keys(e.Meta)) {
		// The provider's name can be an alias, so go by the shape of its metadata.
		var d derivation
		if json.Unmarshal(e.Meta[name], &d) != nil || d.Iterations == 0 {
			continue
		}
		if !k.HasPassphrase() {
			return e, nil, nil, ErrNoPassphrase
		}
		failure = ErrWrongPassphrase
		for _, passphrase := range k.passphrases {
			if aead, err = k.cipher(passphrase, d); err != nil {
				return e, nil, nil, err
			}
			if plain, err = aead.Open(nil, nil, e.Data, nil); err == nil {
				return e, aead, plain, nil
			}
		}
	}
	return e, nil, nil, failure
}

func (k *Keyring) cipher(passphrase string, d derivation) (cipher.AEAD, error) {
	id := [2]string{passphrase, string(marshal(d))}
	if cached, ok := k.ciphers.Load(id); ok {
		return cached.(cipher.AEAD), nil //nolint:forcetypeassert // Stored below.
	}
	newHash := derivationHashes[d.Hash]
	if newHash == nil || d.Iterations < 1 || d.Iterations > maxIterations || d.KeyLength > 32 {
		return nil, fmt.Errorf("its key derivation is not PBKDF2 with SHA-256 or SHA-512 and at most %d iterations", maxIterations)
	}
	key, err := pbkdf2.Key(newHash, passphrase, d.Salt, d.Iterations, d.KeyLength)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	k.ciphers.Store(id, aead)
	return aead, nil
}

// Fingerprint tells k's set of passphrases from others, by a keyed hash.
func (k *Keyring) Fingerprint(keyed func(string) string) string {
	return keyed(strings.Join(append([]string{"keyring"}, k.passphrases...), "\n"))
}
