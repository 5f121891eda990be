package leak

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
)

const backendPlace = "backend.config"

// InBackend returns the credentials in the settings that Terraform has saved.
// Any value in a credential's setting counts, however weak it looks.
func InBackend(b tfconfig.Backend) []Leak {
	var c collector
	c.add(site{class: Credential, place: backendPlace}, backendHits(b))
	return c.finish()
}

// knownBackends are those of Terraform and OpenTofu, removed ones included. A
// file for -backend-config names no type.
var knownBackends = []string{
	"", "local", "inmem", "s3", "http", "pg", "azurerm", "gcs", "consul", "kubernetes", "oss", "cos", "oci", "remote", "cloud",
	"artifactory", "atlas", "azure", "etcd", "etcdv3", "manta", "swift",
}

func backendHits(b tfconfig.Backend) (hits secret.Hits) {
	if !slices.Contains(knownBackends, b.Type) {
		return secret.InValue("", b.Settings)
	}
	for name, value := range b.Settings.ForEach {
		hits = append(hits, under(settingHits(name.Str, value), name.Str)...)
	}
	return hits
}

// settingHits goes by name alone: what is a credential in one known backend is
// nothing else in another, unless its case here tells the two apart.
func settingHits(name string, value gjson.Result) secret.Hits {
	if value.IsObject() || value.IsArray() {
		return nestedHits(name, value)
	}
	switch text := strings.TrimSpace(value.String()); name {
	case "password", // http, kubernetes, artifactory, etcd, etcdv3, swift
		"client_certificate_password", // azurerm
		"private_key_password":        // oci
		return whole(secret.KindPassword, text)
	case "token", // s3, kubernetes, remote, cloud, swift
		"access_token",                     // gcs, consul, atlas
		"security_token",                   // oss, cos
		"oidc_token", "oidc_request_token": // azurerm
		return whole(secret.KindToken, text)
	case "client_secret", "arm_client_secret", // azurerm
		"application_credential_secret": // swift
		return whole(secret.KindSecret, text)
	case "secret_key", // s3, oss, cos
		"access_key",            // s3, oss, azurerm
		"secret_id",             // cos
		"sse_customer_key",      // s3, oci
		"customer_provided_key": // azurerm
		return whole(secret.KindKey, text)
	case "client_private_key_pem", // http
		"client_key",  // kubernetes
		"private_key": // oci
		return whole(secret.KindPrivateKey, text)
	case "key_material", "key": // manta, swift: a key or its path; elsewhere key names the state
		return secret.InText(text)
	case "client_certificate": // azurerm: PKCS #12, with the key; kubernetes: public
		return ifBinary(secret.KindPrivateKey, text, func(der []byte) bool { return der[0] == asn1Sequence })
	case "encryption_key": // gcs: a key or its path
		return ifBinary(secret.KindKey, text, func(key []byte) bool { return len(key) == aes256Size })
	case "credentials": // gcs: JSON or its path
		return googleCredentials(value)
	case "sas_token": // azurerm
		return or(inQuery(strings.TrimPrefix(text, "?")), whole(secret.KindToken, text))
	case "http_auth": // consul
		_, password, _ := strings.Cut(text, ":")
		return whole(secret.KindPassword, password)
	case "conn_str": // pg
		return or(inKeywords(text), inURL(text))
	default: // an address, an endpoint or a proxy may carry a login
		return inURL(text)
	}
}

const (
	asn1Sequence = 0x30
	aes256Size   = 32
)

// nestedHits searches such settings as http's headers and kubernetes' exec.
func nestedHits(name string, value gjson.Result) (hits secret.Hits) {
	switch name {
	case "assume_role_with_web_identity": // s3; a block in some releases
		for _, block := range value.Array() {
			hits = append(hits, under(whole(secret.KindToken, block.Get("web_identity_token").Str), "web_identity_token")...)
		}
		return hits
	case "endpoints":
		for key, endpoint := range value.ForEach {
			hits = append(hits, under(inURL(endpoint.Str), key.String())...)
		}
		return hits
	}
	return secret.InValue("", value)
}

// whole returns a value that is known to be a credential.
func whole(kind, value string) secret.Hits {
	if value == "" {
		return nil
	}
	return secret.Hits{{Value: value, Kind: kind, Certain: true}}
}

// or returns the first of two readings that found anything.
func or(first, second secret.Hits) secret.Hits {
	if len(first) > 0 {
		return first
	}
	return second
}

// ifBinary returns a value that is the base64 of what is wanted.
func ifBinary(kind, value string, wanted func([]byte) bool) secret.Hits {
	if data, err := base64.StdEncoding.DecodeString(value); err == nil && len(data) > 0 && wanted(data) {
		return whole(kind, value)
	}
	return secret.InText(value)
}

// googleCredentials prefers the key within the JSON, which is how the same
// secret is found elsewhere.
func googleCredentials(value gjson.Result) secret.Hits {
	if !strings.HasPrefix(strings.TrimSpace(value.Str), "{") {
		return secret.InText(value.Str)
	}
	hits := secret.InValue("", value)
	// Workload identity federation only says where to fetch a token.
	if slices.ContainsFunc(hits, isCertain) || gjson.Get(value.Str, "type").Str == "external_account" {
		return hits
	}
	return append(hits, whole(secret.KindSecret, value.Str)...)
}

func isCertain(hit secret.Hit) bool { return hit.Certain }

var (
	keyword = regexp.MustCompile(`([^\s=]+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s\\]|\\.)*))`)
	escaped = regexp.MustCompile(`\\(.)`)
)

// inKeywords reads libpq's other form of connection string: host=db password='a b'.
func inKeywords(text string) (hits secret.Hits) {
	for _, m := range keyword.FindAllStringSubmatch(text, -1) {
		if m[1] == "password" || m[1] == "sslpassword" {
			hits = append(hits, whole(secret.KindPassword, escaped.ReplaceAllString(m[2]+m[3], "$1"))...)
		}
	}
	return hits
}
