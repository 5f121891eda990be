package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

const policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// guarded sets the headers of every reply, and turns away a name that is not
// ours: another site can point its own at loopback.
func (s *server) guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "Cache-Control": "no-store", "Referrer-Policy": "no-referrer",
			"X-Content-Type-Options": "nosniff", "Cross-Origin-Resource-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin",
		} {
			w.Header().Set(name, value)
		}
		host := (&url.URL{Host: r.Host}).Hostname()
		if !IsLoopback(host) && !slices.ContainsFunc(s.Hosts, func(name string) bool { return strings.EqualFold(name, host) }) {
			http.Error(w, "This server does not answer to that name; start it with --host to add one.", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// IsLoopback reports whether a host's name or address can only mean this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// authenticated lets in whoever has the token. One that comes in the address is
// moved to a cookie, so that every address from then on is safe to pass on.
func (s *server) authenticated(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Cookies do not tell ports apart, and two of us may run at once.
		name := fmt.Sprintf("tfblackbox-%.4x", sha256.Sum256([]byte(r.Host)))
		query := r.URL.Query()
		offered, given := strings.TrimSpace(query.Get("token")), query.Has("token")
		query.Del("token")
		if s.isToken(offered) {
			http.SetCookie(w, &http.Cookie{ //nolint:gosec // Loopback has no TLS.
				Name: name, Value: offered, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: r.Header.Get("X-Forwarded-Proto") == "https",
			})
			http.Redirect(w, r, (&url.URL{Path: "/" + strings.TrimLeft(r.URL.Path, `/\`), RawQuery: query.Encode()}).String(), http.StatusSeeOther)
			return
		}
		bearer, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if s.isToken(bearer) || slices.ContainsFunc(r.CookiesNamed(name), func(c *http.Cookie) bool { return s.isToken(c.Value) }) {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		s.render(w, http.StatusUnauthorized, view{Template: "token.html", Title: "Token needed", Data: struct {
			Query url.Values
			Wrong bool
		}{query, given}})
	})
}

func (s *server) isToken(text string) bool {
	return text != "" && subtle.ConstantTimeCompare([]byte(text), []byte(s.Token)) == 1
}
