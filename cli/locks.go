package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/restore"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

func (a *app) locksCommand() *cobra.Command {
	var table string
	cmd := &cobra.Command{
		Use:   "locks [SOURCE...]",
		Short: "List the locks that are held now",
		Long: `List the locks that are held now: local ones, .tflock objects and DynamoDB items.
It disturbs none of them. By default it looks at the current directory's state,
the configuration's sources and every source that has been recorded.`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error { return a.locks(cmd.Context(), args, table) },
	}
	cmd.Flags().StringVar(&table, "dynamodb-table", "", "look in this DynamoDB `table` too")
	return a.withJSON(cmd)
}

type heldLockJSON struct {
	lockJSON

	State  string           `json:"state"`
	Kind   backend.LockKind `json:"kind"`
	Status string           `json:"status"`
}

func lockStatus(l *backend.Lock) terminal.Styled {
	switch {
	case l.Malformed:
		return terminal.Red.Of("malformed")
	case l.Leftover:
		return terminal.Faint.Of("stale")
	case l.Kind == backend.FileLock:
		return terminal.Green.Of("live")
	default:
		return terminal.Yellow.Of("held") // Nothing shows whether its holder is alive.
	}
}

func (a *app) locks(ctx context.Context, args []string, table string) error {
	sources, err := a.lockSources(ctx, args)
	if err != nil {
		return err
	}
	locks, err := restore.Locks(ctx, sources, table)

	report := struct {
		Locks []heldLockJSON `json:"locks"`
	}{[]heldLockJSON{}}
	listing := terminal.NewTable("STATE", "KIND", "STATUS", "LOCK ID", "WHO", "OPERATION", "AGE")
	for _, l := range locks {
		report.Locks = append(report.Locks, heldLockJSON{lockJSON{l.ID, l.Who, l.Operation, l.Acquired.UTC()}, l.Name, l.Kind, lockStatus(l.Lock).Text})
		listing.Row(l.Name, l.Kind, lockStatus(l.Lock), l.ID, l.Holder(), l.Verb(), age(l.Acquired))
	}
	if a.json {
		return errors.Join(err, a.out.JSON(report))
	}
	if a.out.Table(listing); listing.Empty() && err == nil {
		a.out.Linef("No locks are held.")
	}
	return err
}

func age(since time.Time) string {
	if since.IsZero() {
		return ""
	}
	return strings.TrimSpace(humanize.RelTime(since, time.Now(), "", "ahead"))
}

func (a *app) lockSources(ctx context.Context, args []string) ([]config.Source, error) {
	err := a.open(ctx)
	if err != nil && !errors.Is(err, snapshot.ErrNoArchive) {
		return nil, err
	}
	for i, name := range args {
		if !restore.IsPlace(name) {
			states, err := a.states(ctx, name)
			if err != nil {
				return nil, err
			}
			args[i] = states[0].Name
		}
	}
	if len(args) > 0 {
		return a.sources(ctx, args)
	}
	sources, passedOver, err := restore.KnownSources(ctx, a.archive, a.access(restore.Access{}))
	a.warn(passedOver)
	return sources, err
}
