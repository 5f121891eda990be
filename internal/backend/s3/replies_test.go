package s3_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Taken for an empty bucket, any of these would record every state as deleted.
func TestSuccessWithoutAListingIsAnError(t *testing.T) {
	for _, body := range []string{
		"", "down for maintenance", "<html><body>Sign in</body></html>",
		"<Error><Code>InternalError</Code></Error>", "<ListBucketResult><Name>states</Name><IsTruncated>false</IsTruncated><Cont",
	} {
		bucket := bt.NewVersionedBucket(t)
		bucket.Inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, body) })
		b := open(t, bucket)
		var historyErr error
		for _, historyErr = range b.Histories(t.Context(), "", time.Time{}) { //nolint:revive // The last one counts.
		}
		if listErr, statErr := bt.ListError(t.Context(), b), b.Stat(t.Context(), bucket.Name(key)).Err; listErr == nil || statErr == nil || historyErr == nil {
			t.Errorf("%q gave %v, %v and %v", body, listErr, statErr, historyErr)
		}
	}
}

func TestNullVersionThatBecameADeleteMarker(t *testing.T) {
	bucket := bt.NewVersionedBucket(t)
	bucket.Inject(bt.Fault(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		w.Header().Set("X-Amz-Delete-Marker", "true")
		bt.Refuse(http.StatusMethodNotAllowed, "MethodNotAllowed")(w, r, server)
	}))
	if _, err := open(t, bucket).LockVersion(t.Context(), bucket.Name(key), backend.Version{ID: "null@etag@1"}); !errors.Is(err, backend.ErrChanged) {
		t.Errorf("got %v, want ErrChanged", err)
	}
}

func TestContentThatFailsItsChecksumIsNotRead(t *testing.T) {
	bucket := bt.NewBucket(t)
	bucket.Put(key, bt.State(1))
	bucket.Inject(bt.Fault(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		w.Header().Set("X-Amz-Checksum-Crc32", "AAAAAA==")
		server.ServeHTTP(w, r)
	}).On(bt.GetCurrent))
	b := open(t, bucket)
	if _, err := bt.Content(b.Open(t.Context(), b.Stat(t.Context(), bucket.Name(key)))); err == nil {
		t.Error("it was read")
	}
}

func TestAttemptsComeFromTheProfileToo(t *testing.T) {
	profiles := filepath.Join(t.TempDir(), "config")
	bt.Must(t, os.WriteFile(profiles, []byte("[default]\nmax_attempts = 1\n"), 0o600))
	t.Setenv("AWS_CONFIG_FILE", profiles)
	t.Setenv("AWS_MAX_ATTEMPTS", "")
	bucket := bt.NewBucket(t)
	bucket.Inject(bt.Refuse(http.StatusServiceUnavailable, "SlowDown"))
	if err := bt.ListError(t.Context(), bucket.Backend("")); !s3.HasCode(err, "SlowDown") {
		t.Errorf("got %v", err)
	}
	bt.Equal(t, "requests", bucket.Requests()[bt.ListObjects], 1)
}

// scripted returns the options for a server that gives these replies in turn,
// and then 200. bodies receives what each request carried.
func scripted(t *testing.T, replies ...bt.Fault) (opts s3.Options, bodies chan string) {
	bodies, script := make(chan string, 16), make(chan bt.Fault, len(replies))
	for _, reply := range replies {
		script <- reply
	}
	close(script)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		if reply := <-script; reply != nil {
			reply(w, r, nil)
		}
	}))
	t.Cleanup(server.Close)
	return s3.Options{Endpoint: server.URL}, bodies
}

func TestUploadToAnotherRegionIsSentWhole(t *testing.T) {
	opts, bodies := scripted(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
		bt.Refuse(http.StatusMovedPermanently, "PermanentRedirect")(w, r, nil)
	})
	folder, err := s3.NewFolder(t.Context(), "s3://mirror", opts)
	bt.Must(t, err)
	bt.Must(t, folder.Put(t.Context(), "pack", []byte("content")))
	bt.Equal(t, "bodies", []string{<-bodies, <-bodies}, []string{"content", "content"})
}

func scriptedWriter(t *testing.T, replies ...bt.Fault) *s3.Writer {
	opts, _ := scripted(t, replies...)
	b, err := s3.New(t.Context(), "s3://states", opts)
	bt.Must(t, err)
	w, err := b.NewWriter("s3://states/"+key, s3.Locking{Lockfile: true}, "")
	bt.Must(t, err)
	return w
}

var missing = bt.Refuse(http.StatusNotFound, "NoSuchKey")

func TestConflictOverALockIsTriedAgain(t *testing.T) {
	w := scriptedWriter(t, missing, missing, // no lock, and no state
		bt.Refuse(http.StatusConflict, "ConditionalRequestConflict"), nil, bt.Refuse(http.StatusPreconditionFailed, "PreconditionFailed"))
	bt.Must(t, w.Lock(t.Context(), tfstate.LockInfo{ID: "ours"}))
}

func TestLockThatGoesWhileItIsRemoved(t *testing.T) {
	w := scriptedWriter(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.Header().Set("X-Amz-Version-Id", "v1") }, missing)
	if err := w.Break(t.Context(), &backend.Lock{Kind: backend.ObjectLock, Key: "v1"}); !errors.Is(err, backend.ErrChanged) {
		t.Errorf("got %v, want ErrChanged", err)
	}
}
