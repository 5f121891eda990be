package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// app is what the commands share: streams, global flags, and what those name.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	out            *terminal.Printer

	archiveDir, keyFile, configFile, passphraseFile string
	json, reveal                                    bool
	logLevel                                        slog.Level

	config  *config.Config
	archive *snapshot.Archive
	keys    *tfstate.Keyring

	incomplete error // fails a command once it has printed what it could
}

func (a *app) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&a.archiveDir, "archive", "", "the archive's `directory` ($TFBLACKBOX_ARCHIVE; default ~/.local/state/tfblackbox)")
	flags.StringVar(&a.keyFile, "key-file", "", "`file` with the archive's key ($TFBLACKBOX_KEY_FILE; default \"key\" in the archive)")
	flags.StringVar(&a.configFile, "config", "", "configuration `file` ($TFBLACKBOX_CONFIG)")
	flags.StringVar(&a.passphraseFile, "passphrase-file", "", "`file` with the passphrases of encrypted OpenTofu states, one a line (or $TFBLACKBOX_PASSPHRASE)")
	flags.TextVar(&a.logLevel, "log-level", slog.LevelInfo, "`level` of logging: debug, info, warn or error")
}

// withJSON gives cmd the --json flag.
func (a *app) withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return cmd
}

func (a *app) loadConfig() (err error) {
	if a.config == nil {
		a.config, err = config.Load(cmp.Or(a.configFile, os.Getenv("TFBLACKBOX_CONFIG")))
	}
	return err
}

// open opens the archive, which must exist.
func (a *app) open(ctx context.Context) error { return a.openOrCreate(ctx, false) }

func (a *app) openOrCreate(ctx context.Context, create bool) (err error) {
	if err := a.loadConfig(); err != nil || a.archive != nil {
		return err
	}
	dir := cmp.Or(a.archiveDir, os.Getenv("TFBLACKBOX_ARCHIVE"), a.config.Archive)
	opts := snapshot.Options{
		Dir: dir, Create: create,
		KeyFile: cmp.Or(a.keyFile, os.Getenv("TFBLACKBOX_KEY_FILE"), systemdCredential("key"), a.config.KeyFor(dir)),
		MinFree: a.config.MinFreeSpace,
	}
	if a.keyFile == "" {
		opts.Key = os.Getenv("TFBLACKBOX_KEY")
	}
	if opts.Dir == "" {
		return errors.New("there is no home directory to keep the archive in; give --archive")
	}
	a.archive, err = snapshot.Open(ctx, opts)
	return err
}

// systemdCredential returns the file of a credential that the unit passed, or "".
func systemdCredential(name string) string {
	dir := os.Getenv("CREDENTIALS_DIRECTORY")
	path := filepath.Join(dir, "tfblackbox."+name)
	if _, err := os.Stat(path); dir == "" || err != nil { //nolint:gosec // The service manager sets the variable.
		return ""
	}
	return path
}

func (a *app) close() error {
	err := errors.Join(a.out.Flush(), a.incomplete)
	if a.archive != nil {
		err = errors.Join(err, a.archive.Close())
	}
	return err
}

// notef tells the user something that is not part of the result.
func (a *app) notef(format string, args ...any) {
	p := terminal.NewPrinter(a.stderr)
	p.Linef(format, args...)
	_ = p.Flush() // Nothing depends on a note.
}
