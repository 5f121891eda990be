package web_test

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/audit"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/capture/capturetest"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
	"github.com/tfblackbox/tfblackbox/internal/web"
)

var token = rand.Text()

type site struct {
	http.Handler

	t   *testing.T
	dir *bt.Dir
	rig *capturetest.Rig
}

func newSite(t *testing.T) site {
	rig := capturetest.New(t)
	opts := web.Options{Auditor: &audit.Auditor{Archive: rig.Archive}, Token: token, Hosts: []string{"states.example"}, Log: slog.New(slog.DiscardHandler)}
	return site{web.Handler(opts), t, bt.NewDir(t), rig}
}

func (s site) record(serial int, objects ...string) {
	s.dir.Put("prod.tfstate", statetest.JSON("prod", serial, objects...))
	s.rig.Once(s.dir.Backend(""))
}

func (s site) ask(method, address string, header ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequestWithContext(s.t.Context(), method, address, nil), httptest.NewRecorder()
	for ; len(header) > 1; header = header[2:] {
		r.Header.Set(header[0], header[1])
	}
	s.ServeHTTP(w, r)
	return w
}

// want checks a page's status, and that it has each text, or lacks one that starts with "!".
func (s site) want(path string, status int, texts ...string) {
	s.t.Helper()
	w := s.ask(http.MethodGet, "http://localhost"+path, "Authorization", "Bearer "+token)
	for _, text := range texts {
		if text, unwanted := strings.CutPrefix(text, "!"); w.Code != status || strings.Contains(w.Body.String(), text) == unwanted {
			s.t.Fatalf("%s: got status %d, want %d, with %q:\n%s", path, w.Code, status, texts, w.Body)
		}
	}
}

func TestOnlyTheTokenAndOurNameGetIn(t *testing.T) {
	s := newSite(t)
	s.record(1, "t.a=a-1")
	bearer := []string{"Authorization", "Bearer " + token}
	for _, tt := range []struct {
		method, address string
		header          []string
		status          int
	}{
		{"GET", "http://localhost/", nil, 401},
		{"GET", "http://localhost/report", nil, 401},
		{"GET", "http://localhost/?token=", nil, 401},
		{"GET", "http://localhost/", []string{"Authorization", "Bearer " + token[1:]}, 401},
		{"GET", "http://other.example/", bearer, 421},
		{"GET", "http://localhost.other.example/assets/site.css", nil, 421},
		{"POST", "http://localhost/", bearer, 405},
		{"GET", "http://[::1]:8377/", bearer, 200},
		{"GET", "http://States.example/", bearer, 200},
	} {
		w := s.ask(tt.method, tt.address, tt.header...)
		if w.Code != tt.status || strings.Contains(w.Body.String(), "prod.tfstate") != (tt.status == 200) ||
			!strings.Contains(w.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%+v: got %d %v", tt, w.Code, w.Header())
		}
	}

	w := s.ask("GET", "http://localhost/state?name=prod&token="+token)
	bt.Equal(t, "next address", w.Header().Get("Location"), "/state?name=prod")
	cookie, _, _ := strings.Cut(w.Header().Get("Set-Cookie"), ";")
	bt.Equal(t, "status with the cookie", s.ask("GET", "http://localhost/state?name=prod", "Cookie", cookie).Code, 200)
	bt.Equal(t, "next address", s.ask("GET", `http://localhost/\other.example?token=`+token).Header().Get("Location"), "/other.example")
}

func TestEmptyAndWrongPagesSayWhatToDo(t *testing.T) {
	s := newSite(t)
	s.want("/", 200, "tfblackbox watch")
	s.want("/locks", 200, "No lock has been seen")
	s.want("/findings", 200, "No finding matches")
	s.record(1, "t.alpha=a-1")
	s.want("/state?name=prd.tfstate", 404, "prod.tfstate")
	s.want("/resource?name=prod&address=t.alpah", 422, "t.alpha")
	s.want("/compare?to=prod@9", 422, "serial 9")
	s.want("/compare", 404, "names no state")
	s.want("/finding?id=f-0", 404, "no such finding")
	s.want("/findings?severity=dire", 422, "critical")
	s.want("/search?q=absent", 200, "No version of any state", "!absent")
	s.want("/nowhere", 404, "no such page")

	s.dir.Put("prod.tfstate", []byte(`{"version": 4,`))
	s.rig.Once(s.dir.Backend(""))
	s.want("/compare?to=prod", 200, "breaks off at byte", "tfblackbox restore")
}

func TestMovesAndBlame(t *testing.T) {
	s := newSite(t)
	s.record(1, `t.old={"id":"vpc-0a1b2c","size":1}`)
	s.record(2, `module.net.t.new={"id":"vpc-0a1b2c","size":2}`)
	s.want("/compare?from=@1&to=prod@2", 200, "1 moved", "t.old →", "<del>1</del>")
	s.want("/resource?name=prod&address=module.net.t.new", 200, "from t.old", "vpc-0a1b2c")
	s.want("/resources?rev=prod@1", 200, "t.old", "!module.net")
	s.want("/resources?rev=prod&module=module.net", 200, ">t.new<", "vpc-0a1b2c")
	s.want("/search?q=vpc-0a1b", 200, "to module.net.t.new", "still there")
}

func TestLongListsArePaged(t *testing.T) {
	s := newSite(t)
	var objects []string
	for i := range 120 {
		objects = append(objects, fmt.Sprintf("t.n%03d=id-%d", i, i))
		s.dir.Put(fmt.Sprintf("s%03d.tfstate", i), statetest.JSON(fmt.Sprint(i), 1))
	}
	s.record(1, objects...)
	s.want("/?page=3", 200, "101–121 of 121", "!Next")
	s.want("/?q="+url.QueryEscape("S11"), 200, "s119", "!s109", "!Next")
	s.want("/compare?to=prod&page=2", 200, "120 added", "t.n050", "!t.n049", "!t.n100")
	s.want("/resources?rev=prod&page=99", 200, "t.n119", "!t.n099")
	s.want("/search?q=t.n&page=3", 200, "101–120 of 120")
}
