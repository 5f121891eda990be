package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// server is an HTTP server that a reload can start, move or stop.
type server struct {
	address string
	http    *http.Server // nil unless it has an address
}

// move stays at the old address if the new one cannot be had.
func (s *server) move(ctx context.Context, address string, handler http.Handler, log *slog.Logger) error {
	switch address {
	case s.address:
		return nil
	case "":
		s.close()
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("%w; give the health block another listen address, or restart if it is our own port", err)
	}
	s.close()
	const patience = 30 * time.Second
	next := &http.Server{Handler: handler, ReadTimeout: patience, WriteTimeout: patience, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn)}
	go func() {
		if err := next.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("cannot serve health and metrics", "reason", err)
		}
	}()
	*s = server{address, next}
	log.Info("serving health and metrics", "address", listener.Addr().String())
	return nil
}

func (s *server) close() {
	if s.http != nil {
		_ = s.http.Close() // There is nothing to lose.
	}
	*s = server{}
}
