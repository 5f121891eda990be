package leak

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/secret"
)

// inURL returns the credentials in an address that Terraform connects to. As it
// does log in with them, weak ones count too.
func inURL(address string) secret.Hits {
	hits := secret.InText(address)
	if getter, rest, ok := strings.Cut(address, "::"); ok && !strings.ContainsAny(getter, "/[") { // as in git::https://
		address = rest
	}
	var known secret.Hits
	if u, err := url.Parse(address); err == nil {
		if password, _ := u.User.Password(); password != "x-oauth-basic" { //nolint:gosec // GitHub's filler when the user is a token.
			known = whole(secret.KindPassword, password)
		}
	}
	_, query, _ := strings.Cut(address, "?")
	known = append(known, inQuery(query)...)
	// Of two hits with one value the first is kept, and a shape names it best.
	return append(hits, known...)
}

// inQuery returns the parameters that are credentials to Terraform's module
// installer, or to the servers that hold modules and states.
func inQuery(query string) (hits secret.Hits) {
	for parameter := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(parameter, "=")
		if decoded, err := url.PathUnescape(value); err == nil {
			value = decoded
		}
		switch name = strings.ToLower(name); {
		case name == "sshkey":
			if key, err := base64.StdEncoding.DecodeString(value); err == nil {
				hits = append(hits, whole(secret.KindPrivateKey, string(key))...)
			}
		case name == "password" || name == "sslpassword":
			hits = append(hits, whole(secret.KindPassword, value)...)
		case slices.Contains(tokenParameters, name):
			hits = append(hits, whole(secret.KindToken, value)...)
		}
	}
	return hits
}

var tokenParameters = []string{
	"token", "access_token", "private_token", "job_token", "aws_access_key_secret", "aws_access_token",
	"sig", "x-amz-signature", "x-amz-security-token", "x-goog-signature",
}
