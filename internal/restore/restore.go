// Package restore puts a recorded version back, and removes stuck locks. It is
// the only code that is given a backend's write side.
//
// A restore is planned without a lock and without writing anything, to the
// backend or to the archive. Applying the plan then keeps these invariants:
//
//   - The state is written only under its real lock, and only if it is still
//     what the plan saw.
//   - What it replaces is in the archive first, and the journal says what is
//     about to be written.
//   - Whatever fails, the state is read back, so that the error can say which
//     content it has, and our lock is released.
package restore

import (
	"errors"
	"fmt"

	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// ErrRefused marks an error that kept a write from happening, for safety.
var ErrRefused = errors.New("refused")

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrRefused, fmt.Errorf(format, args...))
}

// Restorer restores from one archive.
type Restorer struct {
	Archive  *snapshot.Archive
	Recorder *capture.Recorder
	Keys     *tfstate.Keyring
}

// Request is what a person asked to have restored.
type Request struct {
	Revision string // as typed
	History  *snapshot.History
	From     *snapshot.Snapshot
	Targets  []tfstate.Target // merge only these into the current state
	Place    string           // as for ConnectTo; empty for where the snapshot belongs
	Access   Access

	Exact   bool // write the original bytes
	Decrypt bool // write clear text, even over an encrypted state
	Force   bool
}
