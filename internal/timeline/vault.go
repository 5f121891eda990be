package timeline

import (
	"encoding/json"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// A vault is secret values under the passphrase of the versions that had them.
type vault []byte

func encodeValues(values []string) []byte {
	list, _ := json.Marshal(values) // Strings always encode.
	return list
}

func newVault(key *tfstate.DerivedKey, values []string) vault { return key.Seal(encodeValues(values)) }

func (v vault) open(keys *tfstate.Keyring) (values []string, ok bool) {
	list, err := keys.Decrypt(v)
	ok = err == nil && json.Unmarshal(list, &values) == nil
	return values, ok
}

// without returns v as it is if keys do not open it.
func (v vault) without(keys *tfstate.Keyring, unwanted func(string) bool) (vault, error) {
	if values, _ := v.open(keys); slices.ContainsFunc(values, unwanted) {
		return keys.EncryptLike(v, encodeValues(slices.DeleteFunc(values, unwanted)))
	}
	return v, nil
}

// unlock adds the values in some vaults, and returns those that it cannot open.
func (t *Timeline) unlock(mask *secret.Mask, vaults []vault) (locked []vault) {
	for _, v := range vaults {
		values, ok := v.open(t.keys)
		if mask.Recall(values, true); !ok {
			locked = append(locked, v)
		}
	}
	return locked
}
