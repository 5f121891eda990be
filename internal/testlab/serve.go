package testlab

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
)

// Site is a running `tfblackbox serve`.
type Site struct {
	*Process

	URL, Token string
}

// StartServe returns once it answers.
func (l Lab) StartServe(ctx context.Context, log io.Writer, args ...string) (site *Site, err error) {
	_, ports, err := l.serverRoom(ctx, 1)
	if err != nil {
		return nil, err
	}
	address := net.JoinHostPort(loopback, ports[0])
	site = &Site{URL: "http://" + address, Token: rand.Text()}
	cmd := l.With("TFBLACKBOX_SERVE_TOKEN="+site.Token).Command(ctx, l.Binary, append([]string{"serve", "--listen", address}, args...)...)
	if site.Process, err = start(cmd, log); err != nil {
		return nil, err
	}
	return site, site.await(ctx, func() bool {
		_, err := site.Get(ctx, "/assets/site.css")
		return err == nil
	})
}

// Get returns a page. It fails on any status but 200, and returns that page too.
func (s *Site) Get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+s.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", path, response.Status)
	}
	return page, err
}
