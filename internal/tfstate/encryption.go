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
const (
	maxIterations = 20_000_000 // for all of a file's key providers together
	leastCharge   = 600_000    // since each also costs a pass over the file
)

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
	keys        sync.Map // passphrase and derivation to *DerivedKey
}

// DerivedKey is what a passphrase and a salt come to.
type DerivedKey struct {
	link

	passphrase string
	aead       cipher.AEAD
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
	e, key, _, err := k.open(like)
	if err != nil {
		return nil, err
	}
	s := Parse(plain, nil).Summary()
	e.Serial, e.Lineage, e.Data = s.Serial, s.Lineage, key.aead.Seal(nil, nil, plain, nil)
	return marshal(e), nil
}

func (k *Keyring) open(sealed []byte) (e envelope, key *DerivedKey, plain []byte, err error) {
	if json.Unmarshal(UTF8(sealed), &e) != nil {
		return e, nil, nil, errors.New("its encryption envelope is damaged")
	}
	failure, iterations := ErrKeyProvider, 0
	for _, name := range slices.Sorted(maps.Keys(e.Meta)) {
		// The provider's name can be an alias, so go by the shape of its metadata.
		var d derivation
		if json.Unmarshal(e.Meta[name], &d) != nil || d.Iterations == 0 {
			continue
		}
		if !k.HasPassphrase() {
			return e, nil, nil, ErrNoPassphrase
		}
		if d.Iterations < 1 || d.Iterations > maxIterations-iterations {
			return e, nil, nil, fmt.Errorf("its key derivation is over the limit of %d iterations", maxIterations)
		}
		failure, iterations = ErrWrongPassphrase, iterations+max(d.Iterations, leastCharge)
		for _, passphrase := range k.passphrases {
			if key, err = k.derive(passphrase, d); err != nil {
				return e, nil, nil, err
			}
			if plain, err = key.aead.Open(nil, nil, e.Data, nil); err == nil {
				return e, key, plain, nil
			}
		}
	}
	return e, nil, nil, failure
}

func keyID(passphrase string, d derivation) [2]string {
	return [2]string{passphrase, string(marshal(d))}
}

func (k *Keyring) derive(passphrase string, d derivation) (*DerivedKey, error) {
	if known, ok := k.keys.Load(keyID(passphrase, d)); ok {
		return known.(*DerivedKey), nil //nolint:forcetypeassert // It holds nothing else.
	}
	newHash := derivationHashes[d.Hash]
	if newHash == nil || d.KeyLength > 32 {
		return nil, errors.New("its key derivation is not PBKDF2 with SHA-256 or SHA-512")
	}
	key, err := pbkdf2.Key(newHash, passphrase, d.Salt, d.Iterations, d.KeyLength)
	if err != nil {
		return nil, err
	}
	return k.remember(passphrase, link{d, key})
}

func (k *Keyring) remember(passphrase string, l link) (*DerivedKey, error) {
	block, err := aes.NewCipher(l.Key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	key := &DerivedKey{l, passphrase, aead}
	k.keys.Store(keyID(passphrase, l.Derivation), key)
	return key, nil
}

// Fingerprint tells k's set of passphrases from others, by a keyed hash.
func (k *Keyring) Fingerprint(keyed func(string) string) string {
	return keyed(strings.Join(append([]string{"keyring"}, k.passphrases...), "\n"))
}
