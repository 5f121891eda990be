package tfstate

import (
	"github.com/go-json-experiment/json"
)

// OpenTofu salts each write anew, and each key takes a third of a second to
// derive. A keychain holds the keys of a history's versions, encrypted under the
// newest of them, so that the passphrase opens all for the price of one.

// link is one key of a keychain.
type link struct {
	Derivation derivation `json:"derivation"`
	Key        []byte     `json:"key"`
}

// Keychain returns old, which may be nil, with the keys that opened some states.
// It has only those of the last one's passphrase: another must not open them.
func (k *Keyring) Keychain(old []byte, opened []*DerivedKey) []byte {
	last := opened[len(opened)-1]
	var links []link
	for _, key := range append(k.Learn(old), opened...) {
		if key.passphrase == last.passphrase {
			links = append(links, key.link)
		}
	}
	return last.Seal(marshal(links))
}

// Seal encrypts a note so that Keyring.Decrypt opens it, given k's passphrase.
func (k *DerivedKey) Seal(note []byte) []byte {
	return marshal(envelope{Meta: map[string][]byte{"keychain": marshal(k.Derivation)}, Data: k.aead.Seal(nil, nil, note, nil)})
}

// Learn spares k deriving the keys in a keychain, and returns them. One that it
// cannot open teaches it nothing.
func (k *Keyring) Learn(keychain []byte) (keys []*DerivedKey) {
	var links []link
	_, opener, plain, err := k.open(keychain)
	if err != nil || json.Unmarshal(plain, &links) != nil {
		return nil
	}
	for _, l := range links {
		if key, err := k.remember(opener.passphrase, l); err == nil {
			keys = append(keys, key)
		}
	}
	return keys
}
