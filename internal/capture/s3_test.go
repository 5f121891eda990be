package capture_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/capture/capturetest"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

var denied = bt.Refuse(http.StatusForbidden, "AccessDenied")

// bucketRig is a versioned bucket and an archive to record it in.
type bucketRig struct {
	*bt.Bucket
	*capturetest.Rig
}

func newBucketRig(t *testing.T) bucketRig {
	t.Parallel()
	return bucketRig{bt.NewVersionedBucket(t), capturetest.New(t)}
}

// write puts a range of serials, and returns their story.
func (r bucketRig) write(first, last int) string {
	var words []string
	for serial := first; serial <= last; serial++ {
		r.Put(key, bt.State(serial))
		words = append(words, fmt.Sprint(serial))
	}
	return strings.Join(words, " ")
}

func (r bucketRig) apply(who string, first, last int) {
	defer r.Lock(key, who)()
	r.write(first, last)
}

// record records the bucket, and checks the story of its state.
func (r bucketRig) record(t *testing.T, want string) {
	t.Helper()
	r.Once(r.Backend(""))
	r.WantStory(r.Name(key), want)
}

func TestVersionsMarkersAndLocksArriveOnce(t *testing.T) {
	r := newBucketRig(t)
	r.apply("ann", 1, 2)
	r.Delete(key)
	r.write(3, 3)
	r.apply("bob", 4, 4)
	const story = "1/ann 2/ann deleted 3 4/bob"
	r.record(t, story)
	r.Requests()
	r.record(t, story)
	requests := r.Requests()
	bt.Equal(t, "downloads of what is known", requests[bt.GetCurrent]+requests[bt.GetVersion], 0)

	r.apply("cy", 5, 6)
	r.Delete(key)
	r.record(t, story+" 5/cy 6/cy deleted")
	r.WantProblems()
}

func TestPollFindsWhatHappenedSinceTheLast(t *testing.T) {
	r := newBucketRig(t)
	r.write(1, 1)
	source := r.Attach(r.Backend(""))
	scan(t, source)
	r.apply("ann", 2, 3)
	unlock := r.Lock(key, "bob")
	r.write(1, 1) // the same bytes as at the last poll
	scan(t, source)
	r.WantStory(r.Name(key), "1 2/ann 3/ann 1/bob")

	unlock()
	r.write(4, 4)
	r.Delete(key)
	scan(t, source)
	r.WantStory(r.Name(key), "1 2/ann 3/ann 1/bob 4 deleted")
}

func TestPollReachesTheEndOfAHistoryListedOldestFirst(t *testing.T) {
	r := newBucketRig(t)
	r.Inject(bt.SmallPages)
	story := r.write(1, 5)
	source := r.Attach(r.Backend(""))
	bt.Must(t, source.Once(t.Context()))
	story += " " + r.write(6, 9)
	scan(t, source)
	r.WantStory(r.Name(key), story)
}

func TestSweepFindsAKeyThatCameAndWent(t *testing.T) {
	r := newBucketRig(t)
	for key, content := range map[string][]byte{"prod/network": bt.State(1), "torn.tfstate": []byte("{"), "notes": []byte("text")} {
		r.Put(key, content)
		r.Delete(key)
	}
	r.Once(r.Backend(""))
	r.WantStory(r.Name("prod/network"), "1 deleted")
	r.WantStory(r.Name("torn.tfstate"), "corrupt deleted")
	r.WantStory(r.Name("notes"), "")
}

func TestBackendCacheGetsNoHistory(t *testing.T) {
	r := newBucketRig(t)
	const cache = ".terraform/terraform.tfstate"
	source := r.Attach(r.Backend(""))
	for range 3 {
		r.Put(cache, backendCache)
		bt.Must(t, source.Once(t.Context()))
	}
	r.Delete(cache)
	source.Look(t.Context(), r.Name(cache))
	bt.Must(t, source.Once(t.Context()))
	r.WantStory(r.Name(cache), "")
}

func TestLockOnAStateThatWasNeverWritten(t *testing.T) {
	r := newBucketRig(t)
	r.Lock(key, "killed")
	r.record(t, "")
	locks, err := r.Archive.Locks(t.Context(), r.Backend(key).Location(), time.Time{})
	bt.Must(t, err)
	if len(locks) != 1 || locks[0].Who != "killed" || locks[0].Status != snapshot.LockHeld {
		t.Errorf("got locks %+v, want the one that is held", locks)
	}
}

func TestWritesWithinOneSecondKeepTheirOrder(t *testing.T) {
	r := newBucketRig(t)
	r.SetTick(0)
	source := r.Attach(r.Backend(""))
	r.apply("ann", 1, 2)
	r.apply("bob", 3, 4)
	bt.Must(t, source.Once(t.Context()))
	r.write(5, 7)
	scan(t, source)
	r.write(8, 9)
	r.record(t, "1 2 3 4 5 6 7 8 9") // Either holder may have written any of them.
}

func TestNewestVersionDeletedForGood(t *testing.T) {
	r := newBucketRig(t)
	r.write(1, 1)
	newest := r.PutVersion(key, bt.State(2))
	r.record(t, "1 2")
	r.DeleteVersion(key, newest)
	r.record(t, "1 2 1")
	r.record(t, "1 2 1")
	r.write(3, 4)
	r.record(t, "1 2 1 3 4")
}

func TestDeleteMarkerRemoved(t *testing.T) {
	r := newBucketRig(t)
	r.write(1, 1)
	marker := r.Mark(key)
	r.record(t, "1 deleted")
	r.DeleteVersion(key, marker)
	r.record(t, "1 deleted 1")
}

func TestBucketsThatCanLoseWritesSaySo(t *testing.T) {
	for name, c := range map[string]struct {
		statuses []string
		fault    bt.Fault
		limit    string
	}{
		"unversioned": {nil, nil, "keeps no versions"},
		"suspended":   {[]string{"Enabled", "Suspended"}, nil, "suspended"},
		"501":         {[]string{"Enabled"}, bt.Refuse(http.StatusNotImplemented, "NotImplemented").On(bt.ListVersions), "keeps no versions"},
		"denied":      {[]string{"Enabled"}, denied.On(bt.ListVersions), "listing versions is denied"},
	} {
		t.Run(name, func(t *testing.T) {
			r := bucketRig{bt.NewBucket(t), capturetest.New(t)}
			for _, status := range c.statuses {
				r.SetVersioning(status)
			}
			r.Inject(c.fault)
			r.write(1, 1)
			r.record(t, "1")
			r.write(2, 2)
			r.Lock(key, "ann")
			r.write(3, 3)
			r.record(t, "1 3/ann")
			r.WantProblems(c.limit)
		})
	}
}

func TestVersioningStatusNeedNotBeReadable(t *testing.T) {
	r := newBucketRig(t)
	r.Inject(denied.On(bt.GetVersioning))
	r.record(t, r.write(1, 3))
	r.WantProblems()
}

func TestUnreadableVersionIsNamedAndRetried(t *testing.T) {
	for _, code := range []string{"AccessDenied", "InvalidObjectState"} {
		t.Run(code, func(t *testing.T) {
			r := newBucketRig(t)
			r.write(1, 1)
			id := r.PutVersion(key, bt.State(2))
			r.write(3, 4)
			r.Inject(bt.Refuse(http.StatusForbidden, code).When(func(r *http.Request) bool { return r.FormValue("versionId") == id }))
			r.record(t, "1 3 4")
			r.WantProblems("unreadable " + r.Name(key) + "?versionId=" + id + ": GetObject: " + code)
			r.Inject(nil)
			r.record(t, "1 2 3 4")
			r.WantProblems()
		})
	}
}

func TestPassingFaultsAreRetried(t *testing.T) {
	for name, fault := range map[string]bt.Fault{
		"throttled": bt.Refuse(http.StatusServiceUnavailable, "SlowDown"),
		"cut off": func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "{")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newBucketRig(t)
			var tried sync.Map
			r.Inject(fault.When(func(r *http.Request) bool {
				_, again := tried.LoadOrStore(r.URL.String(), nil)
				return !again
			}).On(bt.GetVersion))
			r.apply("ann", 1, 3)
			r.record(t, "1/ann 2/ann 3/ann")
			r.WantProblems()
		})
	}
}

func TestFailedListingIsNoDeletion(t *testing.T) {
	r := newBucketRig(t)
	r.record(t, r.write(1, 1))
	r.Inject(bt.Refuse(http.StatusServiceUnavailable, "SlowDown").On(bt.ListObjects))
	if err := r.Attach(r.Backend("")).Once(t.Context()); err == nil {
		t.Error("a source that could not be listed gave no error")
	}
	r.WantProblems("the server is throttling")
	r.WantStory(r.Name(key), "1")
}

func TestWrongPagingIsStated(t *testing.T) {
	r := newBucketRig(t)
	r.Inject(bt.Rewrite(`<IsTruncated>false`, `<IsTruncated>true`).On(bt.ListVersions))
	r.record(t, r.write(1, 3))
	r.WantProblems("incomplete-listing " + r.Name(key))
}

func TestFirstCopyProtectsTheCurrentVersionAndResumes(t *testing.T) {
	const versions = 100
	r := newBucketRig(t)
	story := r.write(1, versions)
	source := r.Attach(r.Backend(""))
	scan(t, source)
	r.WantStory(r.Name(key), fmt.Sprint(versions))

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var downloads atomic.Int32
	r.Inject(bt.Fault(func(http.ResponseWriter, *http.Request, http.Handler) {
		stop()
		panic(http.ErrAbortHandler)
	}).When(func(*http.Request) bool { return downloads.Add(1) > versions/2 }).On(bt.GetVersion))
	if err := source.Sweep(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the copy to be interrupted", err)
	}
	kept := len(r.Histories(r.Name(key))[0].Snapshots)
	if kept < 2 || kept == versions {
		t.Fatalf("the interrupted copy kept %d versions", kept)
	}

	// A new server, so that no request of the old copy is still to be counted.
	r.Stop()
	r.Restart()
	r.Inject(nil)
	r.Requests()
	r.record(t, story)
	bt.Equal(t, "downloads", r.Requests()[bt.GetVersion], versions-kept)
}

func TestIdlePollCostsOneRequestPerThousandKeys(t *testing.T) {
	r := newBucketRig(t)
	r.SetTick(time.Millisecond)
	for i := range 505 {
		r.Put(fmt.Sprint(i, "/terraform.tfstate"), bt.State(1))
		r.Put(fmt.Sprint(i, "/notes"), []byte("text"))
	}
	source := r.Attach(r.Backend(""))
	scan(t, source)
	r.Requests()
	scan(t, source)
	scan(t, source)
	bt.Equal(t, "requests of two polls", r.Requests(), map[bt.Operation]int{bt.ListObjects: 4})
}

func TestFirstScanAfterARestartBringsLocksWithTheirVersions(t *testing.T) {
	r := newBucketRig(t)
	r.apply("ann", 1, 1)
	r.record(t, "1/ann")
	r.apply("bob", 2, 3)
	_, err := r.Attach(r.Backend("")).Scan(t.Context())
	bt.Must(t, err)
	r.WantStory(r.Name(key), "1/ann 2/bob 3/bob")
}

func TestSinceLeavesOutWhatWasReplacedBefore(t *testing.T) {
	r := newBucketRig(t)
	r.apply("ann", 1, 1)
	r.apply("bob", 2, 2)
	r.apply("cy", 3, 3)
	source := r.Attach(r.Backend(""))
	source.Since(time.Now().Add(time.Hour))
	bt.Must(t, source.Once(t.Context()))
	r.WantStory(r.Name(key), "3/cy")
}
