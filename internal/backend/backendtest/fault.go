package backendtest

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
)

// Operation is a kind of S3 request.
type Operation string

// The operations that reading a bucket takes.
const (
	GetVersioning Operation = "GetBucketVersioning"
	ListObjects   Operation = "ListObjectsV2"
	ListVersions  Operation = "ListObjectVersions"
	GetCurrent    Operation = "GetObject"
	GetVersion    Operation = "GetObjectVersion"
)

// OperationOf returns the kind of a request.
func OperationOf(r *http.Request) Operation {
	switch query := r.URL.Query(); {
	case query.Has("versioning"):
		return GetVersioning
	case query.Has("list-type"):
		return ListObjects
	case query.Has("versions"):
		return ListVersions
	case query.Has("versionId"):
		return GetVersion
	}
	return GetCurrent
}

// Fault handles a request in the server's place, or passes it on.
type Fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Refuse answers with an S3 error.
func Refuse(status int, code string) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>refused</Message></Error>", code)
	}
}

// Rewrite replaces what a pattern matches in the server's reply.
func Rewrite(pattern, replacement string) Fault {
	matches := regexp.MustCompile(pattern)
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, r)
		_, _ = w.Write(matches.ReplaceAll(reply.Body.Bytes(), []byte(replacement))) // The client reports it.
	}
}

// SmallPages is a server that lists two entries at a time.
func SmallPages(w http.ResponseWriter, r *http.Request, server http.Handler) {
	r.URL.RawQuery += "&max-keys=2"
	server.ServeHTTP(w, r)
}

// When limits a fault to some requests.
func (f Fault) When(applies func(*http.Request) bool) Fault {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if applies(r) {
			f(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	}
}

// On limits a fault to one operation.
func (f Fault) On(operation Operation) Fault {
	return f.When(func(r *http.Request) bool { return OperationOf(r) == operation })
}

// Inject puts a fault before the server, in place of any other; nil mends it.
func (b *Bucket) Inject(f Fault) { b.fault.Store(&f) }

// Requests counts the requests since it was last called.
func (b *Bucket) Requests() map[Operation]int {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer clear(b.requests)
	return maps.Clone(b.requests)
}

func (b *Bucket) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		b.t.Errorf("a backend only reads, but it sent %s %s", r.Method, r.URL)
	}
	b.mu.Lock()
	b.requests[OperationOf(r)]++
	b.mu.Unlock()
	if fault := b.fault.Load(); fault != nil && *fault != nil {
		(*fault)(w, r, b.fake)
	} else {
		b.fake.ServeHTTP(w, r)
	}
}
