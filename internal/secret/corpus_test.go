package secret_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/secret/secrettest"
)

// plant is a kind of secret. One with a name has no shape, so it is planted
// under that name; the others are planted under a name that says nothing.
type plant struct {
	kind, name string
	make       func(d dice) string
}

func prefixed(prefix, alphabet string, n int) func(dice) string {
	return func(d dice) string { return prefix + d.Text(alphabet, n) }
}

const hexDigits = "0123456789abcdef"

var plants = []plant{
	{"generated password", "db_password", dice.password},
	{"chosen password", "adminPassword", func(d dice) string { return d.Pick("Winter", "dragon", "Tr0ub4dor") + d.Text(secrettest.Digits, 4) }},
	{"AWS secret key", "aws_secret_access_key", func(d dice) string { return d.base64(40) }},
	{"AWS session token", "AWS_SESSION_TOKEN", func(d dice) string { return d.base64(300) }},
	{"Azure storage key", "primary_access_key", func(d dice) string { return d.base64(86) + "==" }},
	{"OAuth client secret", "client_secret", prefixed("", secrettest.Alnum, 40)},
	{"Datadog key", "DD_API_KEY", prefixed("", hexDigits, 32)},
	{"Consul token", "consul_token", dice.UUID},
	{"Rails key", "SECRET_KEY_BASE", prefixed("", hexDigits, 128)},
	{"VPN key", "tunnel1_preshared_key", prefixed("", secrettest.Alnum+"._", 32)},
	{"GitHub token", "", dice.GitHubToken},
	{"GitHub fine-grained token", "", prefixed("github_"+"pat_", secrettest.Alnum, 82)},
	{"GitLab token", "", prefixed("glpat"+"-", secrettest.Alnum, 20)},
	{"Slack token", "", func(d dice) string {
		return "xoxb" + "-" + d.Text(secrettest.Digits, 12) + "-" + d.Text(secrettest.Digits, 12) + "-" + d.Text(secrettest.Alnum, 24)
	}},
	{"Slack webhook", "", func(d dice) string {
		return "https://hooks.slack.com/services/T" + d.Text(secrettest.Uppers, 8) + "/B" + d.Text(secrettest.Uppers, 10) + "/" + d.Text(secrettest.Alnum, 24)
	}},
	{"Stripe key", "", prefixed("sk_"+"live_", secrettest.Alnum, 24)},
	{"Google API key", "", prefixed("AI"+"za", secrettest.Alnum, 35)},
	{"SendGrid key", "", func(d dice) string {
		return "SG" + "." + d.Text(secrettest.Alnum, 22) + "." + d.Text(secrettest.Alnum, 43)
	}},
	{"npm token", "", prefixed("npm"+"_", secrettest.Alnum, 36)},
	{"Vault token", "", prefixed("hvs"+".", secrettest.Alnum, 95)},
	{"HCP Terraform token", "", func(d dice) string {
		return d.Text(secrettest.Alnum, 14) + ".atlas" + "v1." + d.Text(secrettest.Alnum, 67)
	}},
	{"DigitalOcean token", "", prefixed("dop_"+"v1_", hexDigits, 64)},
	{"Databricks token", "", prefixed("da"+"pi", hexDigits, 32)},
	{"Entra client secret", "", func(d dice) string { return d.Text(secrettest.Alnum, 3) + "8Q" + "~" + d.Text(secrettest.Alnum, 34) }},
	{"Hugging Face token", "", prefixed("hf"+"_", secrettest.Letters, 34)},
	{"Shopify token", "", prefixed("shpat"+"_", hexDigits, 32)},
	{"age key", "", prefixed("AGE-SECRET"+"-KEY-1", "QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L", 58)},
	{"JWT", "", func(d dice) string {
		part := func(v object) string { return strings.TrimRight(b64(encode(v)), "=") }
		return part(object{"alg": "HS256", "typ": "JWT"}) + "." + part(object{"sub": d.UUID()}) + "." + d.Text(secrettest.Alnum, 43)
	}},
	{"private key", "", func(d dice) string { return d.PEM(d.Pick("RSA ", "EC ", "OPENSSH ", "") + "PRIVATE KEY") }},
}

func (d dice) name() string {
	return d.Pick("billing", "api", "auth", "token", "secret", "task") + "-" + d.Pick("prod", "asia", "key", "service") + "-" + d.Hex(6)
}

func (d dice) arn(service, resource string) string {
	return "arn:aws:" + service + ":eu-west-1:" + d.Text(secrettest.Digits, 12) + ":" + resource
}

// lookAlikes return a name and a value that is no secret.
var lookAlikes = []func(d dice) (name, value string){
	func(d dice) (string, string) { return "password_policy", d.Pick("excellent", "good", "fair") },
	func(d dice) (string, string) {
		return d.Pick("kms_key_id", "key_id", "encryption_key", "master_key"), d.arn("kms", "key/"+d.UUID())
	},
	func(d dice) (string, string) {
		return d.Pick("kms_key_id", "kms_master_key_id", "tenant_id", "client_id"), d.UUID()
	},
	func(d dice) (string, string) {
		return d.Pick("secret_arn", "secret_id", "DB_PASSWORD", "valueFrom"), d.arn("secretsmanager", "secret:"+d.name()+"-"+d.Text(secrettest.Alnum, 6))
	},
	func(d dice) (string, string) {
		return d.Pick("secret_name", "secretName", "key_name", "existingSecret", "secret"), d.name()
	},
	func(d dice) (string, string) {
		return "secret", "projects/" + d.Text(secrettest.Digits, 12) + "/secrets/" + d.name()
	},
	func(d dice) (string, string) { return "id", d.Pick("vpc-", "subnet-", "i-", "sg-") + d.Hex(17) },
	func(d dice) (string, string) {
		return "unique_id", d.Pick("AROA", "AIDA", "ANPA") + d.Text(secrettest.Uppers+secrettest.Digits, 17)
	},
	func(d dice) (string, string) {
		return d.Pick("etag", "content_md5", "commit", "user_data"), d.Hex(32 + 8*d.IntN(2))
	},
	func(d dice) (string, string) { return "source_code_hash", d.base64(43) + "=" },
	func(d dice) (string, string) { return "image", "registry.test/" + d.name() + "@sha256:" + d.Hex(64) },
	func(d dice) (string, string) {
		return d.Pick("public_key", "ssh_key", "key"), "ssh-rsa AAAAB3NzaC1yc2E" + d.base64(360)
	},
	func(d dice) (string, string) { return "public_key_pem", d.PEM("PUBLIC KEY") },
	func(d dice) (string, string) { return "cluster_ca_certificate", b64(d.PEM("CERTIFICATE")) },
	func(d dice) (string, string) { return "key_fingerprint", "SHA256:" + d.base64(43) },
	func(d dice) (string, string) { return d.Pick("key", "s3_key"), "builds/" + d.Hex(32) + ".zip" },
	func(d dice) (string, string) {
		return d.Pick("hash_key", "partition_key", "primary_key"), d.Pick("CustomerOrderId", "user_id")
	},
	func(d dice) (string, string) {
		return d.Pick("creation_token", "client_token"), "terraform-" + d.Text(secrettest.Digits, 26)
	},
	func(d dice) (string, string) {
		return d.Pick("token_url", "auth_uri"), "https://login.test/" + d.UUID() + "/oauth2/token"
	},
	func(d dice) (string, string) {
		return "url", "postgres://" + d.name() + "@db.internal:5432/app?sslmode=require"
	},
	func(d dice) (string, string) {
		return "password", d.Pick("${var.password}", "$DB_PASSWORD", "changeme", "********", "<password>")
	},
	func(d dice) (string, string) {
		return d.Pick("password_file", "private_key", "credentials"), "/etc/" + d.Pick("app", "tls") + "/login.pem"
	},
	func(d dice) (string, string) {
		return d.Pick("http_tokens", "require_password", "auth"), d.Pick("required", "true", "none")
	},
	func(d dice) (string, string) {
		return d.Pick("minimum_password_length", "token_ttl", "id_token_validity"), d.Text(secrettest.Digits, 4)
	},
	func(d dice) (string, string) { return "ciphertext_blob", "AQICAH" + d.base64(2002) },
	func(d dice) (string, string) { return "record", "v=DKIM1; k=rsa; p=" + d.base64(216) },
}

// settings put a named value into a resource's attributes.
var settings = []func(name, value string) object{
	func(name, value string) object { return object{name: value} },
	func(name, value string) object {
		return object{"environment": []object{{"variables": object{name: value}}}}
	},
	func(name, value string) object {
		return object{"input": object{"value": object{name: value}, "type": []string{"map", "string"}}}
	},
	func(name, value string) object { return object{"config": encode(object{name: value})} },
	func(name, value string) object {
		return object{"container_definitions": encode([]object{{"environment": []object{{"name": name, "value": value}}}})}
	},
	func(name, value string) object {
		return object{"values": []string{"app:\n  " + name + ": \"" + value + "\"\n"}}
	},
	func(name, value string) object { return object{"user_data": script(name, value)} },
	func(name, value string) object { return object{"user_data_base64": b64(script(name, value))} },
	func(name, value string) object { return object{"rendered": gzipped(script(name, value))} },
}

func script(name, value string) string {
	return "#!/bin/sh\nexport " + name + "='" + value + "'\nexec app\n"
}

func TestCorpus(t *testing.T) {
	const rounds, goal = 10, 0.98
	d := newDice(5)
	scan := func(attributes object) secret.Hits {
		return inInstance(t, "x", encode(object{"attributes": attributes}))
	}
	var planted, found, alike, reported, overmasked int
	for range rounds {
		for _, setting := range settings {
			for _, p := range plants {
				name, value := p.name, p.make(d)
				if name == "" {
					name = "setting"
				}
				hits := scan(setting(name, value))
				var m secret.Mask
				if m.Add(hits); !m.Hides(value) || !slices.ContainsFunc(hits, func(h secret.Hit) bool { return h.Value == value }) {
					t.Errorf("%s is not masked in %s", p.kind, encode(setting(name, value)))
				}
				planted++
				for _, hit := range hits {
					if hit.Certain && hit.Value == value {
						found++
					} else if hit.Certain {
						reported++
					}
				}
			}
			for _, lookAlike := range lookAlikes {
				hits := scan(setting(lookAlike(d)))
				alike, overmasked = alike+1, overmasked+min(len(hits), 1)
				if slices.ContainsFunc(hits, func(h secret.Hit) bool { return h.Certain }) {
					reported++
					t.Logf("wrongly reported: %s", describe(hits))
				}
			}
		}
	}
	recall, precision := float64(found)/float64(planted), float64(found)/float64(found+reported)
	t.Logf("%d of %d secrets of %d kinds reported; %d wrong reports; %d of %d look-alikes of %d kinds masked",
		found, planted, len(plants), reported, overmasked, alike, len(lookAlikes))
	if recall < goal || precision < goal {
		t.Errorf("recall %.3f, precision %.3f", recall, precision)
	}
}
