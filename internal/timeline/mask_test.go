package timeline_test

import (
	"bytes"
	"crypto/rand"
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

		last := len(h.Snapshots) - 1
		bequest, err := timeline.New(archive, keys).Bequest(t.Context(), h, h.Snapshots[last:], snapshot.Purge)
		check(t, err)
		if tt.keys != nil && bytes.Contains(bequest, []byte(tt.secret)) {
			t.Errorf("%s: the secret is not under the passphrase", name)
		}
		check(t, archive.Write(t.Context(), func(tx *snapshot.Tx) error {
			return tx.Remove(h, h.Snapshots[:last], snapshot.Event{Action: snapshot.Purge}, bequest)
		}))
		h, err = archive.History(t.Context(), h.State)
		check(t, err)
		storeDossier(t, archive, keys, h)
		wantMasked("after a purge")
	}
}

func TestASecretStaysMaskedAfterAMigration(t *testing.T) {
	archive, old := open(t), rand.Text()
	storeDossier(t, archive, nil, record(t, archive, versionsOf("before", withNote(old, ""), withNote("new", old))))
	h := record(t, archive, versionsOf("after", withNote("new", old)))
	storeDossier(t, archive, nil, h)
	mask, err := timeline.New(archive, nil).Mask(t.Context(), h)
	check(t, err)
	if !mask.Hides("was " + old) {
		t.Error("the secret shows")
	}
}
