package cli

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/restore"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

type restoreOptions struct {
	writeOptions

	addresses                           []string
	to                                  string
	exact, decrypt, force, dryRun, lock bool
	lockTimeout                         time.Duration
}

func (a *app) restoreCommand() *cobra.Command {
	var opts restoreOptions
	cmd := &cobra.Command{
		Use:   "restore REV",
		Short: "Put a recorded version back, whole or in part",
		Long: `Put a recorded version back. It shows what would change and asks, takes the
state's real lock, records what it replaces, and writes the old content with a
new serial, so that saved plans go stale. It ends with the command that undoes it.

For a state in S3, run it in the working directory, which says how the state is
locked. The exit code is 3 if the write was refused for safety.`,
		Example: `  tfblackbox restore prod@~1
  tfblackbox restore prod@12 --target module.db
  tfblackbox restore prod --to s3://new-bucket/prod.tfstate --use-lockfile`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeStates,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.restore(cmd.Context(), opts, args[0]) },
	}
	flags := cmd.Flags()
	opts.addFlags(flags)
	flags.StringArrayVar(&opts.addresses, "target", nil, "merge only this instance, resource or module `address` into the current state; repeatable")
	flags.StringVar(&opts.to, "to", "", "write to this file, working directory or s3://bucket/key (`dest`)")
	flags.BoolVar(&opts.dryRun, "dry-run", false, "show what would change, and write nothing")
	flags.BoolVar(&opts.exact, "exact", false, "write the original bytes, old serial and all")
	flags.BoolVar(&opts.decrypt, "decrypt", false, "write clear text, even over an encrypted state")
	flags.BoolVar(&opts.force, "force", false, "overwrite an unrelated state, or one that is encrypted with another key")
	flags.BoolVar(&opts.lock, "lock", true, "take the state's lock")
	flags.DurationVar(&opts.lockTimeout, "lock-timeout", 0, "how long to wait for the lock")
	flags.BoolVar(&opts.Lockfile, "use-lockfile", false, "the state is locked with a .tflock object")
	flags.BoolVar(&opts.NoTable, "no-dynamodb-table", false, "the table that a recorded backend cache names is no longer in use")
	cmd.MarkFlagsMutuallyExclusive("dynamodb-table", "no-dynamodb-table")
	a.withJSON(cmd).MarkFlagsMutuallyExclusive("exact", "target")
	return cmd
}

type restoreReport struct {
	*diff.Report // nil if a side cannot be read

	From        snapshot.ID              `json:"from"`
	Origin      snapshot.Origin          `json:"origin,omitempty"` // of From, if it was pulled
	Destination string                   `json:"destination"`
	Serial      int64                    `json:"serial"`
	Lineage     string                   `json:"lineage"`
	Against     *momentJSON              `json:"against,omitempty"`
	NoChanges   string                   `json:"no_changes,omitempty"` // why there is no Report
	Encryption  restore.EncryptionChange `json:"encryption,omitempty"`
	Fork        *diff.Report             `json:"fork,omitempty"`
	Forgotten   []restore.Forgotten      `json:"forgotten,omitempty"`
	Returning   []string                 `json:"returning,omitempty"`
	Written     bool                     `json:"written"`
	Replaced    *momentJSON              `json:"replaced,omitempty"`
	Snapshot    *momentJSON              `json:"snapshot,omitempty"`
	Undo        string                   `json:"undo,omitempty"`
}

func (a *app) restore(ctx context.Context, opts restoreOptions, rev string) error {
	r, err := a.restorer(ctx, false)
	if err != nil {
		return err
	}
	defer r.Recorder.Close()
	plan, err := a.planRestore(ctx, r, opts, rev)
	if err != nil {
		return err
	}
	if plan.Resumed {
		a.notef("note: this restore broke off earlier, when %s meant snapshot %s; carrying on with that", rev, plan.From.ID)
	}
	if !a.json {
		a.printPlan(plan)
	} else if !opts.yes && !opts.dryRun {
		return errors.New("--json shows no preview to confirm; add --dry-run or --yes")
	}
	var result *restore.Result
	if err = plan.To.Unsafe; err == nil && !opts.dryRun {
		if err = a.confirm(ctx, opts.yes, "Write this to "+plan.To.Name+"?"); err == nil {
			result, err = plan.Apply(ctx, opts.lockTimeout)
		}
	}
	report := restoreReport{
		Report: plan.Changes, From: plan.From.ID, Origin: plan.From.Origin, Destination: plan.To.Name, Serial: plan.Serial, Lineage: plan.Lineage,
		Fork: plan.Fork, Forgotten: plan.Forgotten, Returning: plan.Returning, Written: result != nil,
		Against: newMomentJSON(plan.Against), Encryption: plan.Encryption,
	}
	if plan.NoChanges != nil {
		report.NoChanges = plan.NoChanges.Error()
	}
	if result != nil {
		report.Replaced, report.Snapshot, report.Undo = newMomentJSON(result.Before), newMomentJSON(result.After), a.undoCommand(result.Undo)
	}
	switch {
	case a.json:
		return errors.Join(err, a.out.JSON(report))
	case result != nil:
		a.printResult(report, result, err == nil)
	case err == nil:
		a.out.Linef("\nThis was a dry run. Nothing was written.")
	}
	return err
}

func (a *app) planRestore(ctx context.Context, r *restore.Restorer, opts restoreOptions, rev string) (_ *restore.Plan, err error) {
	request := restore.Request{Revision: rev, Place: opts.to, Exact: opts.exact, Decrypt: opts.decrypt, Force: opts.force}
	if request.Targets, err = targets(opts.addresses...); err != nil {
		return nil, err
	}
	if request.History, request.From, err = a.revision(ctx, rev); err != nil {
		return nil, err
	}
	opts.NoLock = !opts.lock
	request.Access = a.access(opts.Access, opts.to, snapshot.ParseRevision(rev).State)
	return r.Plan(ctx, request)
}

var encryptionWarnings = map[restore.EncryptionChange]string{
	restore.EncryptionAdded:    "the state is clear text now, and will be encrypted as the snapshot is. Only OpenTofu with that key can then read it",
	restore.EncryptionRemoved:  "the state is encrypted now, and will be written as clear text",
	restore.EncryptionReplaced: "the state will be encrypted with the snapshot's key, which may not be the one in use now",
}

func (a *app) printPlan(plan *restore.Plan) {
	p, warning := a.out, terminal.Yellow.Of("Warning:")
	p.Linef("%s %s (%s)", terminal.Faint.Of("restore"), plan.From.State.Name, moment(plan.From))
	now := (&snapshot.Snapshot{Summary: plan.Current}).Describe()
	if plan.Current.Format == snapshot.Deleted && plan.Against == nil {
		now = "absent"
	}
	p.Linef("%s      %s (now %s)", terminal.Faint.Of("to"), plan.To.Name, now)
	p.Linef("%s      serial %d, lineage %s", terminal.Faint.Of("as"), plan.Serial, plan.Lineage)
	if plan.To.Locking != "" {
		p.Linef("%s   %s", terminal.Faint.Of("under"), plan.To.Locking)
	}
	if plan.Fork != nil {
		p.Linef("\n%s the backend has moved on since this errored.tfstate was written. Restoring it whole undoes these changes; --target merges only what you name:", warning)
		printReport(p, plan.Fork)
		p.Linef("\nThe restore itself:")
	}
	if plan.Against != nil {
		p.Linef("\nCompared with the last whole version (%s):", moment(plan.Against))
	}
	if plan.Changes == nil {
		p.Linef("\n%s the changes cannot be shown: %s", warning, plan.NoChanges)
	} else {
		printReport(p, plan.Changes)
	}
	if n := len(plan.Returning); n > 0 {
		p.Linef("\n%s %s will come back into the state. Any that was destroyed, Terraform will plan to create again:", warning, count(n, "object"))
		for _, address := range plan.Returning {
			p.Linef("  %s", address)
		}
	}
	if n := len(plan.Forgotten); n > 0 {
		advice := "To manage them again, add to the configuration:"
		if plan.Foreign {
			advice = "They came with another lineage: if that is another project's state, they belong there and must not be imported here. Otherwise:"
		}
		p.Linef("\n%s Terraform will forget %s that may go on existing. %s\n", warning, count(n, "object"), advice)
		for _, f := range plan.Forgotten {
			if p.Lines(f.Import); f.Import == "" {
				p.Linef("# %s has no id to import by", f.Address)
			}
		}
	}
	if plan.Encryption != restore.EncryptionKept {
		p.Linef("\n%s %s.", warning, encryptionWarnings[plan.Encryption])
	}
	if origin := plan.From.Origin; origin != "" {
		p.Linef("\n%s this snapshot was pulled from a mirror, and gives %s as its origin. Whoever can write to the mirror could have forged it.", warning, origin)
	}
	if plan.Exact {
		p.Linef("\n%s --exact brings back an old serial, and with it any plan that was saved at that serial.", warning)
	}
}

func (a *app) printResult(report restoreReport, result *restore.Result, flawless bool) {
	outcome := terminal.Green.Of("Restored.")
	if !flawless {
		outcome = terminal.Yellow.Of("Written, with an error.")
	}
	a.out.Linef("\n%s %s is at serial %d.", outcome, report.Destination, report.Serial)
	switch before := result.Before; {
	case report.Undo != "":
		a.out.Linef("To undo: %s", report.Undo)
	case before != nil && before.HasContent():
		a.out.Linef("There is nothing usable to go back to; what it held (%s) is snapshot %s.", before.Format, before.ID)
	default:
		a.out.Linef("There was no state before, so there is nothing to undo.")
	}
}

// undoCommand spells out a request, so that it works in any directory.
func (a *app) undoCommand(undo *restore.Request) string {
	if undo == nil {
		return ""
	}
	command := []string{"tfblackbox", "restore", undo.Revision}
	for _, flag := range [][2]string{
		{"--archive", a.archiveDir}, {"--config", a.configFile}, {"--key-file", a.keyFile}, {"--passphrase-file", a.passphraseFile},
	} {
		if flag[1] != "" {
			path, err := filepath.Abs(flag[1])
			if err != nil {
				path = flag[1]
			}
			command = append(command, flag[0], path)
		}
	}
	for _, flag := range []struct {
		text   string
		needed bool
	}{
		{"--exact", undo.Exact},
		{"--decrypt", undo.Decrypt},
		{"--lock=false", undo.Access.NoLock},
		{"--use-lockfile", undo.Access.Lockfile},
		{"--dynamodb-table=" + undo.Access.Table, undo.Access.Table != ""},
		{"--no-dynamodb-table", undo.Access.NoTable},
	} {
		if flag.needed {
			command = append(command, flag.text)
		}
	}
	return shellescape.QuoteCommand(command)
}
