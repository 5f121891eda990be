package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/internal/web"
)

func (a *app) serveCommand() *cobra.Command {
	var listen string
	var hosts []string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Show the history in a browser",
		Long: `Serve the states, their changes and their findings as web pages, read-only and
with secrets masked. The address that it prints holds a token, which is new at
each start unless $TFBLACKBOX_SERVE_TOKEN sets one.`,
		Example: `  tfblackbox serve
  tfblackbox serve --host states.example.com   # behind a proxy`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), listen, hosts) },
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:8377", "`address` to listen on; port 0 takes a free one")
	cmd.Flags().StringArrayVar(&hosts, "host", nil, "also answer to this host `name`; repeatable")
	return cmd
}

func (a *app) serve(ctx context.Context, listen string, hosts []string) error {
	host, _, err := net.SplitHostPort(listen)
	if err != nil {
		return fmt.Errorf("--listen takes an address such as 127.0.0.1:8377: %w", err)
	}
	if !web.IsLoopback(host) && len(hosts) == 0 {
		return errors.New("an address other than loopback needs --host, with the name that browsers will use, and a TLS proxy in front: docs/web.md shows how")
	}
	given := os.Getenv("TFBLACKBOX_SERVE_TOKEN")
	if given != "" && !regexp.MustCompile(`^[\w+/=.~-]{20,}$`).MatchString(given) {
		return errors.New("TFBLACKBOX_SERVE_TOKEN needs at least 20 letters and digits; `openssl rand -hex 16` makes one")
	}
	auditor, err := a.auditor(ctx)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
	if err != nil {
		return fmt.Errorf("%w; --listen chooses another address", err)
	}
	token, log := cmp.Or(given, rand.Text()), slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: a.logLevel}))
	server := &http.Server{
		Handler:           web.Handler(web.Options{Auditor: auditor, Token: token, Hosts: hosts, Version: buildInfo().Version, Log: log}),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
	}
	if given == "" {
		a.out.Linef("http://%s/?token=%s", listener.Addr(), token)
	} else { // A service's output is a log.
		a.out.Linef("http://%s/", listener.Addr())
	}
	if err := a.out.Flush(); err != nil {
		return errors.Join(err, listener.Close())
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // Nothing that it does needs finishing.
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
