package artifact

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// RecordedCache is one version of a backend cache.
type RecordedCache struct {
	snapshot.Observation

	Backend *Backend
}

// CachesOf returns the backend caches, present and past, that lead to a state in
// S3 in one workspace or another. The oldest comes first.
func CachesOf(ctx context.Context, archive *snapshot.Archive, state backend.Location) (caches []RecordedCache, err error) {
	bucket, key := s3.Split(state.Name)
	// A workspace puts its prefix and its name before the key that the cache holds.
	for tail, workspace, more := key, tfconfig.DefaultWorkspace, true; more; workspace, tail, more = strings.Cut(tail, "/") {
		target := backend.Location{Store: state.Store, Name: s3.Scheme + bucket + "/" + tail}
		observed, err := archive.ObservationsOn(ctx, target.Name)
		if err != nil {
			return nil, err
		}
		for _, o := range observed {
			facts, err := Decode(o.Facts)
			if err != nil {
				return nil, err
			}
			if b := facts.Backend; facts.Kind == Cache && b != nil && b.Leads(target, o.Store) {
				settings := tfconfig.S3{Key: tail, WorkspacePrefix: cmp.Or(b.Settings["workspace_key_prefix"], tfconfig.DefaultWorkspacePrefix)}
				if settings.KeyFor(workspace) == key {
					caches = append(caches, RecordedCache{o, b})
				}
			}
		}
	}
	slices.SortStableFunc(caches, func(a, b RecordedCache) int { return a.Since.Compare(b.Since) })
	return caches, nil
}
