package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// keyring returns the passphrases of encrypted OpenTofu states.
func (a *app) keyring() (*tfstate.Keyring, error) {
	if err := a.loadConfig(); err != nil || a.keys != nil {
		return a.keys, err
	}
	passphrases := append(tfconfig.Passphrases(os.Getenv("TF_ENCRYPTION")), os.Getenv("TFBLACKBOX_PASSPHRASE"))
	if file := cmp.Or(a.passphraseFile, os.Getenv("TFBLACKBOX_PASSPHRASE_FILE"), systemdCredential("passphrase"), a.config.PassphraseFile); file != "" {
		text, err := os.ReadFile(file) //nolint:gosec // The user named it.
		if err != nil {
			return nil, fmt.Errorf("read the passphrase: %w", err)
		}
		passphrases = append(passphrases, strings.FieldsFunc(string(tfstate.UTF8(text)), func(r rune) bool { return r == '\n' || r == '\r' })...)
	}
	a.keys = tfstate.NewKeyring(filter(passphrases, func(p string) bool { return p != "" })...)
	return a.keys, nil
}

// timeline returns a Timeline on the open archive.
func (a *app) timeline() (*timeline.Timeline, error) {
	keys, err := a.keyring()
	return timeline.New(a.archive, keys), err
}

// noteSkipped says what an answer had to leave out.
func (a *app) noteSkipped(t *timeline.Timeline) {
	for _, s := range t.Skipped() {
		if a.notef("note: %s", s); s.Damaged {
			a.incomplete = fmt.Errorf("the answer is incomplete: %w", snapshot.ErrDamaged)
		}
	}
}

// withReveal gives cmd the --reveal flag.
func (a *app) withReveal(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.reveal, "reveal", false, "show secrets; the journal records it")
	return cmd
}

// logReveal must succeed before anything is shown with --reveal.
func (a *app) logReveal(ctx context.Context, detail string, snapshots ...*snapshot.Snapshot) error {
	if !a.reveal {
		return nil
	}
	event := snapshot.Event{Action: snapshot.Reveal, Detail: strings.TrimSpace(detail)}
	for _, s := range snapshots {
		if s != nil {
			event.State, event.Snapshots = s.State.String(), append(event.Snapshots, s.ID)
		}
	}
	if err := a.openOrCreate(ctx, true); err != nil {
		return err
	}
	return a.archive.Log(ctx, event)
}
