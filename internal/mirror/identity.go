package mirror

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"filippo.io/age"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// NewIdentity writes an identity to a new file, and returns its public recipient.
// It is post-quantum: packs may outlast X25519, and so may the secrets in them.
func NewIdentity(path string) (recipient string, err error) {
	identity, err := age.GenerateHybridIdentity()
	if err != nil {
		return "", err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("%s exists, and may be the only way into a mirror; name another file", path)
	} else if err != nil {
		return "", fmt.Errorf("create %s: %w", path, backend.Cause(err))
	}
	_, err = fmt.Fprintf(f, "# public key: %s\n%s\n", identity.Recipient(), identity)
	return identity.Recipient().String(), errors.Join(err, f.Sync(), f.Close())
}

// ParseIdentities reads the text of an identity file. Its error quotes none of it.
func ParseIdentities(text []byte) ([]age.Identity, error) {
	var keys []byte
	for line := range bytes.Lines(tfstate.UTF8(text)) {
		keys = append(append(keys, bytes.TrimSpace(line)...), '\n')
	}
	identities, err := age.ParseIdentities(bytes.NewReader(keys))
	if err != nil {
		return nil, errors.New("it is no age identity; give the file that `tfblackbox mirror keygen` wrote, with its AGE-SECRET-KEY- line")
	}
	return identities, nil
}
