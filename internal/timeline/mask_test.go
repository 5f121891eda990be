package timeline_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

var keys = tfstate.NewKeyring("fake-passphrase-for-tests")

func withNote(password, note string) []byte {
	return statetest.JSON("l", 1, `t.db={"id":"db-0123456789","password":"`+password+`"}`, `t.vm={"id":"v","note":"was `+note+`"}`)
}

func encrypt(t *testing.T, state []byte) []byte {
	t.Helper()
	like, err := os.ReadFile("../tfstate/testdata/encrypted.tfstate")
	check(t, err)
	encrypted, err := keys.EncryptLike(like, state)
	check(t, err)
	return encrypted
}

func TestARotatedSecretStaysMasked(t *testing.T) {
	old, large := rand.Text(), strings.Repeat(rand.Text(), 1000)
	for name, tt := range map[string]struct {
		secret string
		files  [][]byte
		keys   *tfstate.Keyring // of whoever asks
	}{
		"clear":      {old, [][]byte{withNote(old, ""), withNote("new", old)}, nil},
		"large":      {large, [][]byte{withNote(large, ""), withNote("new", large)}, nil},
		"encrypted":  {old, [][]byte{encrypt(t, withNote(old, "")), encrypt(t, withNote("new", old))}, keys},
		"decrypted":  {old, [][]byte{encrypt(t, withNote(old, old)), withNote(old, old), withNote("new", old)}, nil},
		"now sealed": {old, [][]byte{withNote(old, ""), encrypt(t, withNote("new", old))}, keys},
	} {
		archive := open(t)
		h := record(t, archive, versionsOf("state", tt.files...))
		wantMasked := func(when string) {
			mask, err := timeline.New(archive, tt.keys).Mask(t.Context(), h)
			check(t, err)
			blames, err := timeline.New(archive, tt.keys).Blame(t.Context(), h, "t.vm", false)
			check(t, err)
			if !mask.Hides("was "+tt.secret) || !blames[0].Attributes[1].Value.IsHidden() {
				t.Errorf("%s: the secret shows %s", name, when)
			}
		}
		wantMasked("with no dossier")
		storeDossier(t, archive, nil, h)
		wantMasked("with a dossier made without the passphrase")

		archive = open(t)
		h = record(t, archive, versionsOf("state", tt.files...))
		storeDossier(t, archive, keys, h)
		wantMasked("with a dossier")

		h = removeAllButLast(t, archive, keys, h, snapshot.Purge)
		wantMasked("after a purge")
	}
}

func removeAllButLast(t *testing.T, archive *snapshot.Archive, keys *tfstate.Keyring, h *snapshot.History, action snapshot.Action) *snapshot.History {
	t.Helper()
	last := len(h.Snapshots) - 1
	bequest, err := timeline.New(archive, keys).Bequest(t.Context(), h, h.Snapshots[last:], action)
	check(t, err)
	check(t, archive.Write(t.Context(), func(tx *snapshot.Tx) error {
		return tx.Remove(h, h.Snapshots[:last], snapshot.Event{Action: action}, bequest)
	}))
	h, err = archive.History(t.Context(), h.State)
	check(t, err)
	storeDossier(t, archive, keys, h)
	return h
}

// audited records a state's versions, and reads them with the passphrase.
func audited(t *testing.T, archive *snapshot.Archive, name string, files ...[]byte) *snapshot.History {
	t.Helper()
	h := record(t, archive, versionsOf(name, files...))
	storeDossier(t, archive, keys, h)
	return h
}

func knows(t *testing.T, archive *snapshot.Archive, keys *tfstate.Keyring, h *snapshot.History, text string) bool {
	t.Helper()
	mask, err := timeline.New(archive, keys).Mask(t.Context(), h)
	check(t, err)
	return mask.Knows(text)
}

func TestASecretStaysMaskedAfterAMigration(t *testing.T) {
	archive, old := open(t), rand.Text()
	before := audited(t, archive, "before", withNote(old, ""), withNote("new", old), statetest.JSON("l", 3))
	after := audited(t, archive, "after", withNote("new", old))
	if !knows(t, archive, nil, after, old) {
		t.Error("the secret shows")
	}
	if removeAllButLast(t, archive, nil, before, snapshot.Prune); !knows(t, archive, nil, after, old) {
		t.Error("the secret shows once the old place is pruned")
	}
}

func TestOnlyWhatAClearVersionGivesAwayIsKnownWithoutThePassphrase(t *testing.T) {
	archive, copied, hashed, neither := open(t), rand.Text(), rand.Text(), rand.Text()
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(hashed)))
	h := audited(t, archive, "state", encrypt(t, withNote(copied, "")), encrypt(t, withNote(hashed, "")), encrypt(t, withNote(neither, "")), withNote("new", copied+" "+hash))
	for _, when := range []string{"before", "after"} {
		for text, want := range map[string]bool{copied: true, hash: true, hashed: false, neither: false} {
			if knows(t, archive, nil, h, text) != want {
				t.Errorf("%s a purge, knowing %s is not %t", when, text, want)
			}
		}
		h = removeAllButLast(t, archive, keys, h, snapshot.Purge)
	}
}

func TestAPruneWithoutThePassphraseKeepsSecretsUntilTheyAreForgotten(t *testing.T) {
	archive, inClear, sealed := open(t), rand.Text(), rand.Text()
	h := audited(t, archive, "state", withNote(inClear, ""), encrypt(t, withNote(sealed, "")), encrypt(t, withNote("new", "")))
	h = removeAllButLast(t, archive, nil, h, snapshot.Prune)
	for _, value := range []string{inClear, sealed} {
		if !knows(t, archive, keys, h, value) {
			t.Error("the prune has forgotten a secret that the last version may hold")
		}
		if check(t, timeline.New(archive, keys).Forget(t.Context(), value)); knows(t, archive, keys, h, value) {
			t.Error("a secret is not forgotten")
		}
	}
}
