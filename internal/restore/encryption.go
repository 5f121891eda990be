package restore

import (
	"context"
	"fmt"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// EncryptionChange is what a restore does to OpenTofu's encryption of a state.
type EncryptionChange string

// The changes.
const (
	EncryptionKept    EncryptionChange = ""
	EncryptionAdded   EncryptionChange = "added"
	EncryptionRemoved EncryptionChange = "removed"
	// EncryptionReplaced brings back the snapshot's key, which may be an old one.
	EncryptionReplaced EncryptionChange = "replaced"
)

func (c *content) sealed() bool { return c != nil && c.format() == tfstate.Encrypted }

// chooseKey never lets clear text replace an encrypted state unasked.
func (p *Plan) chooseKey(context.Context) error {
	switch {
	case p.Exact && p.Decrypt && p.old.sealed():
		return fmt.Errorf("snapshot %s is encrypted, so its exact bytes are no clear text; give --exact or --decrypt", p.From.ID)
	case p.Decrypt:
	case p.Exact && p.base.sealed() && !p.old.sealed():
		return refuse("%s is encrypted and snapshot %s is not; leave out --exact to have it encrypted, or give --decrypt", p.To.Name, p.From.ID)
	case p.base.sealed() && !p.Exact && p.base.err == nil: // Its key is the one in use.
		p.sealedLike = p.base
	case p.base.sealed() && !p.Exact && !p.old.sealed():
		return refuse("cannot encrypt for %s: %w; --decrypt writes clear text over it", p.To.Name, p.base.err)
	case p.base.sealed() && !p.Exact && !p.Force:
		return refuse("cannot encrypt for %s: %w; --force uses the snapshot's key", p.To.Name, p.base.err)
	case p.old.sealed() && len(p.Targets) == 0: // A merge leaves a clear state clear.
		p.sealedLike = p.old
	}
	switch {
	case p.base == nil, p.sealedLike == p.base:
	case p.sealedLike != nil && p.base.sealed():
		p.Encryption = EncryptionReplaced
	case p.sealedLike != nil:
		p.Encryption = EncryptionAdded
	case p.base.sealed():
		p.Encryption = EncryptionRemoved
	}
	return nil
}
