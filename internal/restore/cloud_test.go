package restore_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/internal/config"
)

const (
	table     = "locks"
	lockKey   = key + s3.LockSuffix
	lockItem  = "states/" + key
	digestKey = lockItem + "-md5"
)

// cloud is a versioned bucket and a lock table at one endpoint. Unlike
// backendtest.Bucket, it lets its clients write. Its own calls go round any fault.
type cloud struct {
	t      *testing.T
	source config.Source
	bucket http.Handler
	fault  atomic.Pointer[bt.Fault]

	mu    sync.Mutex
	items map[string]string // JSON, by LockID
}

func newCloud(t *testing.T) *cloud {
	c := &cloud{t: t, bucket: gofakes3.New(s3mem.New()).Server(), items: map[string]string{}}
	c.inject(nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := *c.fault.Load(); fault != nil {
			fault(w, r, c)
		} else {
			c.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	c.source = config.Source{Name: "s3://states", S3: s3.Options{Endpoint: server.URL, Locking: s3.Locking{Endpoint: server.URL}}}
	c.do(http.MethodPut, "", nil)
	c.do(http.MethodPut, "?versioning", []byte("<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"))
	return c
}

func (c *cloud) inject(f bt.Fault) { c.fault.Store(&f) }

func tableOperation(r *http.Request) string {
	_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	return operation
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	operation := tableOperation(r)
	if operation == "" {
		c.bucket.ServeHTTP(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body) // One that breaks off names no item.
	in := gjson.ParseBytes(body)
	id := in.Get("Key.LockID.S").Str + in.Get("Item.LockID.S").Str
	c.mu.Lock()
	defer c.mu.Unlock()
	item, reply := c.items[id], "{}"
	info := gjson.Get(item, "Info.S")
	switch holds := map[string]bool{
		"": true, "attribute_not_exists(LockID)": item == "", "attribute_not_exists(Info)": !info.Exists(),
		"Info = :info": info.Exists() && info.Str == in.Get("ExpressionAttributeValues.:info.S").Str,
	}; {
	case !holds[in.Get("ConditionExpression").Str]:
		w.WriteHeader(http.StatusBadRequest)
		reply = `{"__type": "ConditionalCheckFailedException"}`
	case operation == "PutItem":
		c.items[id] = in.Get("Item").Raw
	case operation == "DeleteItem":
		delete(c.items, id)
	case item != "":
		reply = `{"Item": ` + item + `}`
	}
	_, _ = io.WriteString(w, reply) //nolint:gosec // No browser reads it, and the client reports a failure.
}

// item returns an attribute from the table, or "".
func (c *cloud) item(id, attribute string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return gjson.Get(c.items[id], attribute+".S").Str
}

func (c *cloud) setItem(id, attribute, value string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.items[id] = fmt.Sprintf(`{"LockID": {"S": %q}, %q: {"S": %q}}`, id, attribute, value)
}

func (c *cloud) locked() bool { return c.Get(lockKey) != nil || c.item(lockItem, "Info") != "" }

func (c *cloud) do(method, key string, body []byte) []byte {
	request, reply := httptest.NewRequest(method, "/states/"+key, bytes.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Length", fmt.Sprint(len(body)))
	if c.bucket.ServeHTTP(reply, request); reply.Code == http.StatusNotFound {
		return nil
	} else if reply.Code >= http.StatusMultipleChoices {
		c.t.Errorf("%s %s: %s", method, key, reply.Body)
	}
	return reply.Body.Bytes()
}

func (c *cloud) Backend(prefix string) backend.Backend {
	b, err := s3.New(c.t.Context(), c.Name(prefix), c.source.S3)
	bt.Must(c.t, err)
	return b
}

func (c *cloud) Name(key string) string         { return "s3://states/" + key }
func (c *cloud) Get(key string) []byte          { return c.do(http.MethodGet, key, nil) }
func (c *cloud) Put(key string, content []byte) { c.do(http.MethodPut, key, content) }
func (c *cloud) Delete(key string)              { c.do(http.MethodDelete, key, nil) }

func (c *cloud) Lock(key, who string) (unlock func()) {
	c.Put(key+s3.LockSuffix, bt.LockInfo(who))
	return func() { c.Delete(key + s3.LockSuffix) }
}
