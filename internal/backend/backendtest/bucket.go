package backendtest

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
)

// Main runs a package's tests cut off from the user's AWS settings, with every
// default endpoint on loopback.
func Main(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name) // The name is a valid one.
		}
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test",
		"AWS_MAX_ATTEMPTS": "2", // so that lasting faults show quickly
	} {
		_ = os.Setenv(name, value) // Likewise.
	}
	m.Run()
}

const bucketName = "states"

// Bucket is a Store on an S3 server in this process. Its own writes go round
// the network and any Fault.
type Bucket struct {
	Options s3.Options // for the backends that it returns

	t      testing.TB
	fake   http.Handler
	server *httptest.Server
	clock  clock
	fault  atomic.Pointer[Fault]

	mu       sync.Mutex
	requests map[Operation]int
}

// NewBucket returns an empty Bucket that keeps no versions.
func NewBucket(t testing.TB) *Bucket {
	b := &Bucket{t: t, requests: map[Operation]int{}}
	b.SetTick(time.Second)
	b.SetClock(time.Now().Add(-24 * time.Hour)) // Recent writes would be read twice, to be safe.
	b.fake = gofakes3.New(s3mem.New(s3mem.WithTimeSource(&b.clock)), gofakes3.WithTimeSource(&b.clock), gofakes3.WithTimeSkewLimit(0)).Server()
	b.server = httptest.NewServer(http.HandlerFunc(b.serve))
	b.Options.Endpoint = b.server.URL
	t.Cleanup(b.Stop)
	b.do(http.MethodPut, "", "", nil)
	return b
}

// NewVersionedBucket returns an empty Bucket that keeps every version.
func NewVersionedBucket(t testing.TB) *Bucket {
	b := NewBucket(t)
	b.SetVersioning("Enabled")
	return b
}

// SetVersioning sets the status to "Enabled" or "Suspended".
func (b *Bucket) SetVersioning(status string) {
	b.do(http.MethodPut, "", "versioning", fmt.Appendf(nil, "<VersioningConfiguration><Status>%s</Status></VersioningConfiguration>", status))
}

// SetClock sets the server's clock, to the second.
func (b *Bucket) SetClock(now time.Time) { b.clock.now.Store(now.Truncate(time.Second).UnixNano()) }

// SetTick sets how far each write moves the server's clock. With zero, they tie.
func (b *Bucket) SetTick(tick time.Duration) { b.clock.tick.Store(int64(tick)) }

// Stop makes the server refuse connections.
func (b *Bucket) Stop() { b.server.Close() }

// Restart brings the server back at the same address.
func (b *Bucket) Restart() {
	listener, err := new(net.ListenConfig).Listen(b.t.Context(), "tcp", b.server.Listener.Addr().String())
	Must(b.t, err)
	b.server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(b.serve), ReadHeaderTimeout: time.Minute}}
	b.server.Start()
}

// Backend implements Store.
func (b *Bucket) Backend(prefix string) backend.Backend {
	source, err := s3.New(b.t.Context(), b.Name(prefix), b.Options)
	Must(b.t, err)
	return source
}

// Name implements Store.
func (b *Bucket) Name(key string) string { return s3.Scheme + bucketName + "/" + key }

// Put implements Store.
func (b *Bucket) Put(key string, content []byte) { b.PutVersion(key, content) }

// PutVersion is Put that returns the new version's id.
func (b *Bucket) PutVersion(key string, content []byte) string {
	return b.do(http.MethodPut, key, "", content).Get("X-Amz-Version-Id")
}

// Delete implements Store.
func (b *Bucket) Delete(key string) { b.Mark(key) }

// Mark is Delete that returns the delete marker's id.
func (b *Bucket) Mark(key string) string {
	return b.do(http.MethodDelete, key, "", nil).Get("X-Amz-Version-Id")
}

// DeleteVersion deletes a version for good.
func (b *Bucket) DeleteVersion(key, id string) {
	b.do(http.MethodDelete, key, "versionId="+url.QueryEscape(id), nil)
}

// Lock implements Store.
func (b *Bucket) Lock(key, who string) (unlock func()) {
	b.Put(key+s3.LockSuffix, LockInfo(who))
	return func() { b.Delete(key + s3.LockSuffix) }
}

func (b *Bucket) do(method, key, query string, body []byte) http.Header {
	b.clock.now.Add(b.clock.tick.Load())
	target := url.URL{Path: "/" + bucketName + "/" + key, RawQuery: query}
	request, reply := httptest.NewRequest(method, target.String(), bytes.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Length", fmt.Sprint(len(body)))
	if b.fake.ServeHTTP(reply, request); reply.Code >= http.StatusMultipleChoices {
		b.t.Fatalf("%s %s: %s", method, &target, reply.Body)
	}
	return reply.Header()
}

// clock moves only when the bucket is written to.
type clock struct{ now, tick atomic.Int64 }

func (c *clock) Now() time.Time                  { return time.Unix(0, c.now.Load()).UTC() }
func (c *clock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }
