// Bench measures tfblackbox against the tools that people would otherwise use,
// and prints a Markdown table.
//
//	go run ./bench [flags]
//	go run ./bench [flags] everything [WORKLOAD...]
//	go run ./bench [flags] generate WORKLOAD DIR
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/bench/workload"
)

type options struct {
	rows      []string
	workloads []string
	seed      uint64
	compact   bool
	slow      bool
	binary    string
	fleetSize int
	idle      time.Duration
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var opts options
	cmd := &cobra.Command{
		Use:               "bench",
		Short:             "Measure tfblackbox against its peers and print a Markdown table",
		Args:              cobra.NoArgs,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(
				checkNames("row", opts.rows, rowNames()),
				checkNames("workload", opts.workloads, workloadNames),
			); err != nil {
				return err
			}
			return inScratch(cmd.Context(), opts, cmd.OutOrStdout(), runSuite)
		},
	}
	cmd.PersistentFlags().Uint64Var(&opts.seed, "seed", 1, "seed of the generated states")
	cmd.PersistentFlags().BoolVar(&opts.compact, "compact", false, "generate one-line JSON, as OpenTofu writes")
	flags := cmd.Flags()
	flags.StringSliceVar(&opts.rows, "rows", rowNames(), "rows to measure")
	flags.StringSliceVar(&opts.workloads, "workloads", workloadNames, "workloads to measure them on")
	flags.BoolVar(&opts.slow, "slow", false, "include peers that take many minutes")
	cmd.PersistentFlags().StringVar(&opts.binary, "binary", "", "measure this tfblackbox rather than build one")
	cmd.PersistentFlags().IntVar(&opts.fleetSize, "fleet-size", workload.FleetSize, "states in the fleet")
	flags.DurationVar(&opts.idle, "idle", time.Minute, "how long to observe an idle daemon")

	cmd.AddCommand(&cobra.Command{
		Use:       "everything [WORKLOAD...]",
		Short:     "Time every command and page, on the usual workloads and on unusual ones",
		Args:      cobra.OnlyValidArgs,
		ValidArgs: generatedNames(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if opts.workloads = args; len(args) == 0 {
				opts.workloads = generatedNames()
			}
			return inScratch(cmd.Context(), opts, cmd.OutOrStdout(), runMatrix)
		},
	}, &cobra.Command{
		Use:   "generate WORKLOAD DIR",
		Short: "Write a history as numbered files, or the fleet as a tree",
		Args:  cobra.ExactArgs(2),
		RunE:  func(_ *cobra.Command, args []string) error { return generate(opts, args[0], args[1]) },
	})
	return cmd
}

func checkNames(what string, given, known []string) error {
	for _, name := range given {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown %s %q: choose from %s", what, name, strings.Join(known, ", "))
		}
	}
	return nil
}
