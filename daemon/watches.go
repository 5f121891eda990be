package daemon

import (
	"context"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/config"
)

// Watches prepares sources for recording, leaving out each that another reads
// anyway: two readers of one state would only race each other.
//
// If listedIn is set, the sources are all that this configuration file has, and
// the problems of those that it has lost come to an end.
func Watches(ctx context.Context, recorder *capture.Recorder, settings []config.Source, listedIn string) (watches []Watch, err error) {
	backends := make([]backend.Backend, len(settings))
	for i, s := range settings {
		if backends[i], err = recorder.Open(ctx, s); err != nil {
			return nil, err
		}
	}
	var sources []*capture.Source
	for i, b := range backends {
		same := func(other backend.Backend) bool { return other.Location() == b.Location() }
		around := func(other backend.Backend) bool { return !same(other) && backend.Reads(other, b.Location()) }
		// A tree would not expect a state under any other name, nor miss a directory.
		replaceable := settings[i].IsS3() || backend.NamedAsState(b.Location().Name)
		if replaceable && slices.ContainsFunc(backends, around) || slices.ContainsFunc(backends[:i], same) {
			continue
		}
		source, err := recorder.Source(ctx, b)
		if err != nil {
			return nil, err
		}
		source.Belongs(settings[i].Workdir)
		sources = append(sources, source)
		watches = append(watches, Watch{Source: source, PollInterval: settings[i].PollInterval, SweepInterval: settings[i].SweepInterval})
	}
	if listedIn != "" {
		recorder.Configure(listedIn, sources)
	}
	return watches, nil
}
