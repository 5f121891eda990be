package s3

import (
	"context"
	"errors"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// Versioning implements backend.Versioned.
func (b *Backend) Versioning(ctx context.Context) (backend.Versioning, error) {
	status, statusErr := call(ctx, b.Bucket, (*s3.Client).GetBucketVersioning, &s3.GetBucketVersioningInput{Bucket: &b.bucket})
	if statusErr == nil && status.Status == "" {
		return backend.VersionsNone, nil
	}
	// The status needs a permission of its own, and says nothing of whether we
	// may list versions, or the server can.
	page, err := call(ctx, b.Bucket, (*s3.Client).ListObjectVersions, &s3.ListObjectVersionsInput{Bucket: &b.bucket, Prefix: &b.prefix, MaxKeys: aws.Int32(100)})
	switch {
	case hasStatus(err, http.StatusNotImplemented, http.StatusMethodNotAllowed):
		return backend.VersionsNone, nil
	case HasCode(err, "AccessDenied"):
		return backend.VersionsHidden, nil
	case err != nil:
		return backend.VersionsNone, err
	case statusErr == nil && status.Status == types.BucketVersioningStatusEnabled,
		statusErr != nil && slices.ContainsFunc(entriesOf(page), func(e listed) bool { return !isNull(e.ID) }):
		return backend.VersionsKept, nil
	}
	return backend.VersionsOld, nil
}

// Histories implements backend.Versioned.
func (b *Backend) Histories(ctx context.Context, name string, since time.Time) iter.Seq2[backend.History, error] {
	return func(yield func(backend.History, error) bool) {
		visit := func(h backend.History) bool { return !b.Covers(h.Name) || yield(h, nil) }
		var err error
		if name != "" {
			err = b.historiesOf(ctx, keyOf(name), since, visit)
		} else {
			err = b.eachPrefix(func(prefix string) error { return b.sweep(ctx, prefix, visit) })
		}
		if err != nil && !errors.Is(err, errStop) {
			yield(backend.History{}, err)
		}
	}
}

// historiesOf usually takes one request: the state's key is a prefix of its lock's.
func (b *Backend) historiesOf(ctx context.Context, state string, since time.Time, visit func(backend.History) bool) error {
	var found map[string][]listed
	var whole, sound bool
	for _, key := range []string{state, state + LockSuffix} {
		if !whole {
			found, whole, sound = map[string][]listed{}, true, true
			err := b.listVersions(ctx, key, func(p page) error {
				for _, e := range p.entries {
					found[e.key] = append(found[e.key], e)
				}
				sound = sound && p.sound
				// Keys ascend, and versions descend if the latest came first. The rest is
				// then older or another key's.
				descends := slices.ContainsFunc(found[key], func(e listed) bool { return e.latest })
				if p.more && p.sound && slices.ContainsFunc(p.entries, func(e listed) bool { return e.key != key || descends && e.Modified.Before(since) }) {
					whole = false
					return errStop
				}
				return nil
			})
			if err != nil && !errors.Is(err, errStop) {
				return err
			}
			whole = whole && sound
		}
		if !visit(b.history(key, found[key], !sound)) {
			return errStop
		}
	}
	return nil
}

// sweep visits the history of every key under prefix.
func (b *Backend) sweep(ctx context.Context, prefix string, visit func(backend.History) bool) error {
	pending := map[string][]listed{}
	sound := true
	err := b.listVersions(ctx, prefix, func(p page) error {
		var last string
		for _, e := range p.entries {
			pending[e.key], last = append(pending[e.key], e), max(last, e.key)
		}
		if sound = sound && p.sound; !sound {
			return nil
		}
		for _, key := range slices.Sorted(maps.Keys(pending)) {
			if p.more && key >= last { // it may go on in the next page
				break
			}
			if !visit(b.history(key, pending[key], false)) {
				return errStop
			}
			delete(pending, key)
		}
		return nil
	})
	if err != nil || sound {
		return err
	}
	return b.sweepByKey(ctx, prefix, slices.Collect(maps.Keys(pending)), visit)
}

// sweepByKey makes up for a server that cannot page: one key's history may
// still fit on a page.
func (b *Backend) sweepByKey(ctx context.Context, prefix string, keys []string, visit func(backend.History) bool) error {
	err := b.listObjects(ctx, prefix, func(key string, _ types.Object) error {
		keys = append(keys, key)
		return nil
	})
	for i, key := range keys {
		keys[i] = strings.TrimSuffix(key, LockSuffix)
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if err == nil && b.Covers(b.name(key)) {
			err = b.historiesOf(ctx, key, time.Time{}, visit)
		}
	}
	return err
}

// listed is a version or a delete marker.
type listed struct {
	backend.Version

	key    string
	latest bool
}

type page struct {
	entries []listed
	more    bool
	sound   bool // this page and those after it leave nothing out
}

func (b *Backend) listVersions(ctx context.Context, prefix string, visit func(page) error) error {
	in := &s3.ListObjectVersionsInput{Bucket: &b.bucket, Prefix: &prefix, EncodingType: types.EncodingTypeUrl}
	for markers := map[[2]string]bool{{}: true}; ; {
		out, err := call(ctx, b.Bucket, (*s3.Client).ListObjectVersions, in)
		if err != nil {
			return err
		}
		if out.Name == nil && out.IsTruncated == nil {
			return errNoListing
		}
		next := [2]string{decodeKey(out.NextKeyMarker, out.EncodingType), aws.ToString(out.NextVersionIdMarker)}
		truncated, stuck := aws.ToBool(out.IsTruncated), markers[next]
		p := page{entries: entriesOf(out), more: truncated && !stuck, sound: !truncated || !stuck && !dropsVersions(out)}
		if err := visit(p); err != nil || !p.more {
			return err
		}
		markers[next] = true
		if in.KeyMarker, in.VersionIdMarker = &next[0], nil; next[1] != "" {
			in.VersionIdMarker = &next[1]
		}
	}
}

// dropsVersions recognises SeaweedFS, which leaves versions out of any listing
// longer than a page without a sign in the listing itself.
func dropsVersions(out *s3.ListObjectVersionsOutput) bool {
	return strings.HasPrefix(serverName(out.ResultMetadata), "SeaweedFS")
}

func entriesOf(out *s3.ListObjectVersionsOutput) []listed {
	entries := make([]listed, 0, len(out.Versions)+len(out.DeleteMarkers))
	for _, v := range out.Versions {
		entries = append(entries, listed{
			backend.Version{ID: versionID(v.VersionId, v.ETag, v.LastModified), Modified: aws.ToTime(v.LastModified), Size: aws.ToInt64(v.Size)},
			decodeKey(v.Key, out.EncodingType), aws.ToBool(v.IsLatest),
		})
	}
	for _, m := range out.DeleteMarkers {
		entries = append(entries, listed{
			backend.Version{ID: versionID(m.VersionId, nil, m.LastModified), Modified: aws.ToTime(m.LastModified), Deleted: true},
			decodeKey(m.Key, out.EncodingType), aws.ToBool(m.IsLatest),
		})
	}
	return entries
}

// history puts one key's entries in order. The SDK separates versions from
// delete markers, so their order within one clock tick has to be inferred.
func (b *Backend) history(key string, entries []listed, incomplete bool) backend.History {
	state, ofLock := strings.CutSuffix(key, LockSuffix)
	h := backend.History{Name: b.name(state), OfLock: ofLock, Incomplete: incomplete}

	var versions, markers []listed
	seen := map[string]bool{}
	for _, e := range entries {
		switch {
		case seen[e.ID]:
		case e.Deleted:
			markers = append(markers, e)
		default:
			versions = append(versions, e)
		}
		seen[e.ID] = true
	}
	oldestFirst(versions)
	oldestFirst(markers)
	for len(versions) > 0 || len(markers) > 0 {
		from := &versions
		if len(versions) == 0 || len(markers) > 0 && markerIsNext(markers[0], versions[0], h) {
			from = &markers
		}
		h.Versions, *from = append(h.Versions, (*from)[0].Version), (*from)[1:]
	}
	return h
}

// oldestFirst sorts by time, and within one tick keeps to the server's order.
// That is newest first, except on servers that show the latest last.
func oldestFirst(entries []listed) {
	if n := len(entries); n > 1 && (entries[0].latest || !entries[n-1].latest) && !entries[0].Modified.Before(entries[n-1].Modified) {
		slices.Reverse(entries)
	}
	slices.SortStableFunc(entries, func(a, b listed) int { return a.Modified.Compare(b.Modified) })
}

// markerIsNext breaks a tie by what the server calls latest, and else by the
// rule that only something that exists gets deleted.
func markerIsNext(marker, version listed, h backend.History) bool {
	if order := marker.Modified.Compare(version.Modified); order != 0 {
		return order < 0
	}
	if marker.latest || version.latest {
		return version.latest
	}
	return len(h.Versions) > 0 && !h.Versions[len(h.Versions)-1].Deleted
}
