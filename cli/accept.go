package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

func (a *app) acceptCommand() *cobra.Command {
	var reason string
	var expires time.Time
	cmd := &cobra.Command{
		Use:   "accept FINDING --reason TEXT",
		Short: "Record a decision to live with a finding",
		Long: `Record in the journal why a finding needs no more attention. It stays in reports,
but no longer fails an audit. A secret's id (s-...) accepts every finding about
that secret, which is what to do once it has been revoked.`,
		Example: `  tfblackbox accept f-3fa85f6457 --reason "destroyed on purpose"
  tfblackbox accept f-3fa85f6457 --reason "until the move" --expires 30d`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.accept(cmd.Context(), args[0], reason, expires)
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "why, for whoever reads the report")
	cmd.Flags().Func("expires", "open it again at this `time`: 2027-06-01, or after 30d", func(text string) (err error) {
		if span, err := config.ParseAge(text); err == nil {
			expires = time.Now().Add(span)
			return nil
		}
		expires, err = snapshot.ParseTime(text)
		return err
	})
	return cmd
}

func (a *app) accept(ctx context.Context, id, reason string, expires time.Time) error {
	auditor, err := a.auditor(ctx)
	if err != nil {
		return err
	}
	accepted, err := auditor.Accept(ctx, id, reason, expires)
	if err != nil {
		return err
	}
	for _, f := range accepted {
		a.out.Linef("accepted %s  %s  %s", f.ID, f.Rule, f.Where())
	}
	return nil
}
