package secret

import "bytes"

// strength is how firmly a name says that its value is secret.
type strength uint8

const (
	silent   strength = iota
	pointing          // secret_key_ref: what is inside only names a secret
	faint             // key, signature: mask a value that looks generated
	weak              // secret_key_base: report a value that looks generated
	fair              // secret: mask any value, report one that looks generated
	strong            // password: report any value but a placeholder
)

// clue is what a name says about its value.
type clue struct {
	kind     string
	strength strength
}

func stronger(a, b clue) clue {
	if b.strength > a.strength {
		return b
	}
	return a
}

// inherited returns the clue for the members of an object, such as each user in
// a map of passwords.
func (c clue) inherited() clue {
	switch {
	case c.strength == strong && c.kind == KindPassword:
		return clue{c.kind, fair}
	case c.strength >= fair:
		return clue{c.kind, weak}
	}
	return clue{}
}

// isLabel and isLabelled recognise the halves of {"name": ..., "value": ...}.
func isLabel(name string) bool {
	switch name {
	case "name", "Name", "key", "Key", "ParameterKey", "parameter_name", "variable_name", "header_name":
		return true
	}
	return false
}

func isLabelled(name string) bool {
	switch name {
	case "value", "Value", "values", "ParameterValue", "parameter_value", "header_value":
		return true
	}
	return false
}

// Telling reports whether a name alone could make its value a Certain hit.
func Telling(name string) bool { return clueIn(name).strength >= weak }

func clueIn(name string) clue {
	c, _ := readName(name)
	return c
}

// maxName is how much of the end of a name is read.
const maxName = 64

// readName judges a name by its last words, in any spelling: db_password,
// dbPassword, DB-PASSWORD-2. A descriptive name is about a thing, as
// password_policy and secret_arn are, rather than the thing itself.
func readName(name string) (c clue, descriptive bool) {
	var buffer [2 * maxName]byte
	rest, last := cutLastWord(appendWords(buffer[:0], name[max(0, len(name)-maxName):]))
	for len(rest) > 0 && isQualifier(last) {
		rest, last = cutLastWord(rest)
	}
	if string(last) == "ref" || string(last) == "selector" {
		return clue{strength: pointing}, true
	}
	if string(last) == "url" && bytes.HasSuffix(rest, []byte("webhook")) { // whoever knows it can post
		return clue{KindToken, strong}, false
	}
	if isDescriptive(last) {
		return clue{}, true
	}
	for limit := strong; len(last) > 0; limit = min(limit, weak) {
		if isDigest(last) {
			limit = faint
		}
		before, previous := cutLastWord(rest)
		if c = clueInWords(previous, last); c.strength >= fair || c.strength > silent && limit == strong {
			return clue{c.kind, min(c.strength, limit)}, false
		}
		rest, last = before, previous
	}
	return clue{}, false
}

// appendWords appends the words of name in lower case, with spaces between.
func appendWords(words []byte, name string) []byte {
	var previous class
	for i := range len(name) {
		c, current := name[i], classOf(name[i])
		if current&alphanumeric != 0 {
			startsWord := current != previous && (current != lower || previous != upper) ||
				current == upper && i+2 < len(name) && classOf(name[i+1]) == lower && classOf(name[i+2]) == lower
			if startsWord && len(words) > 0 {
				words = append(words, ' ')
			}
			words = append(words, toLower(c))
		}
		previous = current
	}
	return words
}

func cutLastWord(words []byte) (rest, last []byte) {
	space := bytes.LastIndexByte(words, ' ')
	return words[:max(space, 0)], words[space+1:]
}

// clueInWords judges a word, given the one before it.
func clueInWords(previous, word []byte) clue {
	c := clueInWord(previous, word)
	switch string(previous) {
	case "encrypted", "hashed", "sealed":
		c.strength = min(c.strength, faint)
	case "public", "publishable", "kms", "no", "has", "is", "use", "require", "allow", "enable", "disable", "manage", "generate":
		return clue{}
	}
	return c
}

func clueInWord(previous, word []byte) clue {
	switch string(word) {
	case "password", "passwords", "passwd", "passphrase", "passcode", "pwd", "pw", "requirepass", "masterauth":
		return clue{KindPassword, strong}
	case "pass":
		if string(previous) == "proxy" || string(previous) == "fastcgi" {
			return clue{}
		}
		return clue{KindPassword, strong}
	case "secret", "secrets":
		return clue{KindSecret, secretStrength(previous, word)}
	case "token":
		return clue{KindToken, tokenStrength(previous)}
	case "key", "keys":
		return keyClue(previous)
	case "apikey", "psk":
		return clue{KindKey, strong}
	case "credential", "credentials", "creds", "auth", "authorization", "kubeconfig", "sensitive":
		return clue{KindSecret, fair}
	case "tokens", "pat", "sig", "bearer", "jwt", "sas":
		return clue{KindToken, weak}
	case "signature", "salt", "pepper", "seed", "cookie", "keytab", "keystore", "pfx", "pkcs":
		return clue{KindSecret, faint}
	}
	// Words that run together, as in PGPASSWORD and authtoken.
	for _, ending := range [...]string{"password", "passwd", "secret", "token", "key"} {
		if n := len(word) - len(ending); n > 0 && string(word[n:]) == ending {
			return clueInWord(word[:n], word[n:])
		}
	}
	return clue{}
}

func secretStrength(previous, word []byte) strength {
	switch string(previous) {
	case "client", "shared", "api", "app", "application", "webhook", "jwt", "signing", "session", "cookie", "consumer", "oauth", "key":
		return strong
	case "existing", "pull", "tls", "external":
		return faint // the name of a Kubernetes secret
	}
	if string(word) == "secrets" && len(previous) > 0 {
		return weak
	}
	return fair
}

func tokenStrength(previous []byte) strength {
	switch string(previous) {
	case "creation", "idempotency", "next", "page", "pagination", "continuation", "change", "lock", "update", "request", "dkim":
		return silent
	case "client", "verification", "validation":
		return faint
	}
	return strong
}

func keyClue(previous []byte) clue {
	switch string(previous) {
	case "private":
		return clue{KindPrivateKey, strong}
	case "secret", "api", "access", "shared", "preshared", "account", "license", "auth", "subscription":
		return clue{KindKey, strong}
	case "master", "encryption", "signing", "client", "admin", "app", "application", "session", "hmac", "authorization":
		return clue{KindKey, fair}
	case "primary", "secondary", "readonly", "integration", "routing", "service", "write", "storage", "tls", "ssl", "customer", "gossip":
		return clue{KindKey, weak}
	case "hash", "range", "partition", "sort", "object", "s3", "tag", "cache", "host", "idempotency", "site", "index", "ssh", "authorized":
		return clue{}
	}
	return clue{KindKey, faint}
}

func isDigest(word []byte) bool {
	switch string(word) {
	case "hash", "hashed", "digest", "sha", "md":
		return true
	}
	return false
}

// isQualifier reports whether a last word leaves the meaning to the one before.
func isQualifier(word []byte) bool {
	switch string(word) {
	case "base", "b", "hex", "pem", "pkcs", "openssh", "json", "raw", "text", "plain", "plaintext", "binary", "wo", "v",
		"value", "string", "data", "content", "contents", "material",
		"primary", "secondary", "old", "new", "current", "previous", "prod", "production", "staging", "dev", "test":
		return true
	}
	return len(word) > 0 && classOf(word[0]) == digit
}

func isDescriptive(word []byte) bool {
	switch string(word) {
	case "id", "ids", "arn", "arns", "name", "names", "identifier", "alias", "uid", "namespace", "prefix", "suffix", "title",
		"label", "labels", "tags", "description", "comment", "type", "types", "kind", "class", "tier", "mode", "method", "format",
		"version", "versions", "status", "state", "policy", "algorithm", "spec", "usage", "encryption", "encoding", "protocol",
		"url", "uri", "endpoint", "host", "hostname", "address", "domain", "fqdn", "ip", "port", "link", "cidr",
		"path", "file", "filename", "dir", "directory", "location", "region", "zone", "project", "bucket", "source", "from",
		"user", "username", "email", "owner", "role", "group", "account", "engine", "database", "dbname", "provider", "issuer",
		"length", "size", "count", "age", "ttl", "days", "seconds", "timeout", "duration", "validity", "window", "units",
		"time", "date", "at", "expiry", "expiration", "enabled", "required", "optional", "fingerprint", "thumbprint",
		"certificate", "cert", "crt", "etag", "checksum", "pattern", "scope", "scopes", "reference", "field", "env", "var", "image":
		return true
	}
	return false
}
