package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/testlab"
)

// In waitingConfig each resource takes 200 ms, as with a quick cloud API.
const waitingConfig = `resource "terraform_data" "item" {
  count = 500
  input = count.index
  provisioner "local-exec" {
    interpreter = ["sleep"]
    command     = "0.2"
  }
}
`

func applyOverhead(config string) measurement {
	return func(ctx context.Context, f *fixture) (comparison, error) { return compareApplies(ctx, f, config) }
}

// compareApplies compares a real apply with and without a daemon beside it. The
// two take turns, so that both meet the same machine.
func compareApplies(ctx context.Context, f *fixture, config string) (comparison, error) {
	const rounds = 7
	watched, alone := make([]elapsed, rounds), make([]elapsed, rounds)
	apply := func(dir string) (elapsed, error) {
		if err := writeFile(dir+"/main.tf", []byte(config)); err != nil {
			return 0, err
		}
		return f.run(ctx, commandLine{"terraform", "-chdir=" + dir, "apply", "-no-color", "-auto-approve"})
	}
	for i := range rounds {
		_, err := f.watching(ctx, f.path("applies", "watched"), func(*testlab.Watch) (err error) {
			watched[i], err = apply(f.path("applies", "watched"))
			return err
		})
		if err == nil {
			alone[i], err = apply(f.path("applies", "alone"))
		}
		if err = errors.Join(err, os.RemoveAll(f.path("applies"))); err != nil {
			return comparison{}, err
		}
	}
	return comparison{percentile(watched, 50), percentile(alone, 50)}, nil
}

// treeScan compares a pass over 100,000 directories, one in a thousand with a
// state, with only listing them.
func treeScan(ctx context.Context, f *fixture) (comparison, error) {
	const teams, perTeam = 100, 1000
	team := 0
	for _, state := range f.opts.spec(fleet).Fleet(f.opts.seed, teams) {
		team++
		err := writeFile(f.path("tree", fmt.Sprint(team), "terraform.tfstate"), state)
		for i := 0; i < perTeam && err == nil; i++ {
			err = os.MkdirAll(f.path("tree", fmt.Sprint(team), fmt.Sprint(i/30), fmt.Sprint(i)), 0o700)
		}
		if err != nil {
			return comparison{}, err
		}
	}
	settleDisk()
	took, err := median(func() (elapsed, error) { return f.run(ctx, f.tfblackbox(f.newArchive(), "snapshot", f.path("tree"))) })
	listing, findErr := f.timeQuery(ctx, commandLine{"find", f.path("tree"), "-name", "*.tfstate"}, notEmpty)
	return comparison{took, listing}, errors.Join(err, findErr)
}

// distant puts a server behind a proxy that delays each request.
func distant(server *testlab.Server, delay time.Duration) (far *testlab.Server, stop func()) {
	target, _ := url.Parse(server.Endpoint) // It is one that we made.
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(delay)
		forward.ServeHTTP(w, r)
	}))
	return server.Through(proxy.URL), proxy.Close
}
