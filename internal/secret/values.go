package secret

import (
	"slices"
	"strings"
)

// verdict is what to do about a value.
type verdict uint8

const (
	harmless verdict = iota
	doubtful         // mask it
	certain          // mask and report it
)

// judge weighs a value against what its name says.
func (c clue) judge(value string) verdict {
	if c.strength < faint {
		return harmless
	}
	value = strings.TrimSpace(value)
	if isSetting(value) || isReference(value) || isPublicKey(value) {
		return harmless
	}
	generated := looksGenerated(value)
	switch {
	case c.strength <= weak && (!generated || isUUID(value) && c.kind == KindKey):
		return harmless
	case c.strength == fair && !generated && (isTrivial(value) || isConstant(value) || isURL(value)):
		return harmless
	case c.kind != KindPassword && len(value) < minWhole && only(value, digit):
		return harmless
	case c.strength == faint || c.strength == fair && !generated || isPlaceholder(value):
		return doubtful
	case isKeyID(value) || isFileName(value) || c.kind == KindKey && namesSecret(value):
		return doubtful
	case c.kind == KindPassword && len(value) >= minWhole && strings.Count(value, " ") < 3:
		return certain
	case len(value) >= 8 && !strings.ContainsAny(value, " \n") && !isURL(value):
		return certain
	}
	return doubtful
}

// looksGenerated reports whether value seems random rather than chosen: it
// changes between cases, digits and symbols more often than words do.
func looksGenerated(value string) bool {
	const minLength, minHexLength = 12, 20
	if len(value) < minLength {
		return false
	}
	if len(value) >= minHexLength && isHex(value) {
		return !only(value, digit)
	}
	changes, previous := 0, joiner
	for i := range len(value) {
		current := classOf(value[i])
		if current == space {
			return false
		}
		if current != previous && (current|previous)&joiner == 0 && (previous != upper || current != lower) {
			changes++
		}
		previous = current
	}
	return changes*9 >= len(value)*2 && !hasFileExtension(value) && !hasDomainEnding(value) && !isSlug(value) || isUUID(value)
}

// isSlug reports whether value is a name such as billing-prod-3fa9c2.
func isSlug(value string) bool {
	if !only(value, lower|digit|joiner) {
		return false
	}
	words := 0
	for start, end := range runs(value, lower|digit, 3) {
		if only(value[start:end], lower) {
			words++
		}
	}
	return words >= 2
}

// isSetting reports whether value switches something on or off.
func isSetting(value string) bool {
	return value == "" || equalsAny(value, "true", "false", "null", "nil", "none", "yes", "no", "on", "off", "0", "1",
		"enabled", "disabled", "required", "optional", "auto", "{}", "[]", "~", `""`)
}

// isConstant reports whether value is one of an API's choices, such as AWS_IAM.
func isConstant(value string) bool {
	return only(value, upper|joiner) && (len(value) < minPlain || strings.Contains(value, "_"))
}

// isTrivial reports whether value is too common to stand for a secret anywhere
// but in the place where it was found.
func isTrivial(value string) bool {
	return len(value) < minWhole || len(value) < minPart && only(value, digit) || isSetting(value) || isIdentifier(value) ||
		equalsAny(value, "default", "admin", "root", "user", "test", "prod", "production", "staging", "development", "main",
			"password", "secret", "token", "basic", "bearer", "string", "opaque", "standard", "private", "public", "latest",
			"postgres", "postgresql", "mysql", "redis", "terraform", "localhost", "http", "https", "active", "available", "example")
}

// StandsIn reports whether value takes the place of a secret, as a placeholder
// or a reference does.
func StandsIn(value string) bool {
	return isSetting(value) || isReference(value) || isPlaceholder(value)
}

func isPlaceholder(value string) bool {
	if strings.Trim(value, value[:1]) == "" || value[0] == '<' && value[len(value)-1] == '>' && !looksGenerated(value) {
		return true
	}
	if value[0] == '$' && only(value[1:], lower) { // a shell's variable, or a word spelt with a dollar
		return true
	}
	lowered := strings.ToLower(value)
	if isSubstitution(value) || hasAnyPrefix(lowered, "mock_", "mock-", "insert_", "insert-") || strings.HasSuffix(lowered, "-here") || strings.HasSuffix(lowered, "_here") {
		return true
	}
	return equalsAny(value, "password", "secret", "token", "todo", "tbd", "unused", "unset", "string", "pass") ||
		slices.ContainsFunc([]string{
			"changeme", "change-me", "change_me", "replaceme", "replace-me", "replace_me", "placeholder", "redacted",
			"(sensitive", "example", "dummy", "your-", "your_", "xxxxx", "*****",
		}, func(word string) bool { return strings.Contains(lowered, word) })
}

// isSubstitution reports whether value is a name that a deployment tool or
// cmd.exe replaces. A password could look the same, so it is still masked.
func isSubstitution(value string) bool {
	for _, brackets := range [...][2]string{{"__", "__"}, {"#{", "}#"}, {"#{", "}"}, {"%", "%"}, {"@@", "@@"}} {
		rest, opens := strings.CutPrefix(value, brackets[0])
		if name, closes := strings.CutSuffix(rest, brackets[1]); opens && closes && only(name, lower|upper|joiner) {
			return true
		}
	}
	return false
}

// isKeyID reports whether value is the public half of a cloud's access key.
func isKeyID(value string) bool {
	return len(value) == 20 && hasAnyPrefix(value, "AKIA", "ASIA") && only(value, upper|digit) ||
		len(value) <= 24 && strings.HasPrefix(value, "LTAI") && only(value, alphanumeric)
}

// isFileName reports whether value names a file that may hold a key.
func isFileName(value string) bool {
	if is(value, 0, upper|lower) && strings.HasPrefix(value[1:], `:\`) {
		value = value[len("C:"):]
	}
	path := strings.ReplaceAll(strings.TrimPrefix(value, "~"), `\`, "/")
	return only(path, alphanumeric|joiner) && (hasFileExtension(path) || strings.Contains(path, ".ssh/"))
}

// namesSecret reports whether value is itself a name such as db-password, as the
// key of an entry in a store of secrets is.
func namesSecret(value string) bool {
	return only(value, lower|upper|joiner) && strings.ContainsAny(value, "-_") && clueIn(value).strength >= fair
}

// Describes reports whether value is only words that call it a secret, as
// my-client-secret and API_TOKEN are.
func Describes(value string) bool {
	return only(value, lower|upper|joiner) && !looksGenerated(value) && clueIn(value).strength >= fair
}

// isReference reports whether value says where a secret is instead of being one.
func isReference(value string) bool {
	for _, brackets := range [...][2]string{{"${", "}"}, {"$${", "}"}, {"{{", "}}"}, {"$(", ")"}, {"@Microsoft.KeyVault(", ")"}} {
		if strings.HasPrefix(value, brackets[0]) && strings.HasSuffix(value, brackets[1]) {
			return true
		}
	}
	if name, ok := strings.CutPrefix(value, "$"); ok && (only(name, upper|joiner) || only(name, lower|joiner) && strings.Contains(name, "_") || len(name) == 1) {
		return true
	}
	isPath := hasAnyPrefix(value, "/", "./", "../", "~/") && strings.Count(value, "/") > 1 && only(value[1:], alphanumeric|joiner) && !looksGenerated(value)
	return isPath || isIdentifier(value) || hasAnyPrefix(value, "vault:", "op://", "ref+", "file://", "secretsmanager:", "ssm:")
}

// isIdentifier reports whether value is a cloud's name for a resource or region.
func isIdentifier(value string) bool {
	if hasAnyPrefix(value, "arn:aws", "projects/", "/subscriptions/", "alias/") || isURL(value) && strings.Contains(value, ".vault.azure.net/") {
		return !strings.ContainsAny(value, " \n")
	}
	first, rest, ok := strings.Cut(value, "-")
	if !ok || !only(first, lower) {
		return false
	}
	if equalsAny(first, "vpc", "subnet", "sg", "sgr", "i", "ami", "vol", "snap", "eni", "rtb", "igw", "nat", "acl", "lt", "vpce", "tgw", "eipalloc", "fs") {
		return (len(rest) == 8 || len(rest) == 17) && isHex(rest)
	}
	return len(value) <= len("northamerica-northeast1-a") && only(rest, lower|digit|joiner) &&
		equalsAny(first, "us", "eu", "ap", "sa", "ca", "me", "af", "il", "mx", "cn", "europe", "asia", "australia", "northamerica", "southamerica") &&
		hasAnyPrefix(rest, "north", "south", "east", "west", "central", "gov")
}

func isPublicKey(value string) bool {
	return hasAnyPrefix(value, "ssh-rsa ", "ssh-ed25519 ", "ecdsa-sha2-", "-----BEGIN CERTIFICATE", "-----BEGIN PUBLIC", "-----BEGIN PGP PUBLIC",
		"LS0tLS1CRUdJTiBDRVJUSUZJQ0FUR") // the start of a certificate, in base64
}

func isURL(value string) bool { return hasAnyPrefix(value, "https://", "http://") }

func isUUID(value string) bool {
	return len(value) == 36 && value[8] == '-' && value[23] == '-' && isHex(strings.ReplaceAll(value, "-", ""))
}

func hasFileExtension(value string) bool {
	dot := strings.LastIndexByte(value, '.')
	return dot > 0 && equalsAny(value[dot+1:], "zip", "gz", "jar", "json", "yaml", "yml", "txt", "js", "css", "html", "png", "tfstate",
		"pem", "key", "pfx", "p12", "p8", "ppk", "jks")
}

func hasDomainEnding(value string) bool {
	return strings.HasSuffix(value, ".com") || strings.HasSuffix(value, ".net")
}

func equalsAny(value string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return len(word) == len(value) && strings.EqualFold(word, value) })
}

func hasAnyPrefix(value string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(value, prefix) })
}
