package secret_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/secret"
)

// plant is a kind of secret. One with a name has no shape, so it is planted
// under that name; the others are planted under a name that says nothing.
type plant struct {
	kind, name string
	make       func(d dice) string
}

func prefixed(prefix, alphabet string, n int) func(dice) string {
	return func(d dice) string { return prefix + d.text(alphabet, n) }
}

const hexDigits = "0123456789abcdef"

var plants = []plant{
	{"generated password", "db_password", dice.password},
	{"chosen password", "adminPassword", func(d dice) string { return d.pick("Winter", "dragon", "Tr0ub4dor") + d.text(digits, 4) }},
	{"AWS secret key", "aws_secret_access_key", func(d dice) string { return d.base64(40) }},
	{"AWS session token", "AWS_SESSION_TOKEN", func(d dice) string { return d.base64(300) }},
	{"Azure storage key", "primary_access_key", func(d dice) string { return d.base64(86) + "==" }},
	{"OAuth client secret", "client_secret", prefixed("", alnum, 40)},
	{"Datadog key", "DD_API_KEY", prefixed("", hexDigits, 32)},
	{"Consul token", "consul_token", dice.uuid},
	{"Rails key", "SECRET_KEY_BASE", prefixed("", hexDigits, 128)},
	{"VPN key", "tunnel1_preshared_key", prefixed("", alnum+"._", 32)},
	{"GitHub token", "", dice.githubToken},
	{"GitHub fine-grained token", "", prefixed("github_"+"pat_", alnum, 82)},
	{"GitLab token", "", prefixed("glpat"+"-", alnum, 20)},
	{"Slack token", "", func(d dice) string {
		return "xoxb" + "-" + d.text(digits, 12) + "-" + d.text(digits, 12) + "-" + d.text(alnum, 24)
	}},
	{"Slack webhook", "", func(d dice) string {
		return "https://hooks.slack.com/services/T" + d.text(uppers, 8) + "/B" + d.text(uppers, 10) + "/" + d.text(alnum, 24)
	}},
	{"Stripe key", "", prefixed("sk_"+"live_", alnum, 24)},
	{"Google API key", "", prefixed("AI"+"za", alnum, 35)},
	{"SendGrid key", "", func(d dice) string { return "SG" + "." + d.text(alnum, 22) + "." + d.text(alnum, 43) }},
	{"npm token", "", prefixed("npm"+"_", alnum, 36)},
	{"Vault token", "", prefixed("hvs"+".", alnum, 95)},
	{"HCP Terraform token", "", func(d dice) string { return d.text(alnum, 14) + ".atlas" + "v1." + d.text(alnum, 67) }},
	{"DigitalOcean token", "", prefixed("dop_"+"v1_", hexDigits, 64)},
	{"Databricks token", "", prefixed("da"+"pi", hexDigits, 32)},
	{"Entra client secret", "", func(d dice) string { return d.text(alnum, 3) + "8Q" + "~" + d.text(alnum, 34) }},
	{"Hugging Face token", "", prefixed("hf"+"_", letters, 34)},
	{"Shopify token", "", prefixed("shpat"+"_", hexDigits, 32)},
	{"age key", "", prefixed("AGE-SECRET"+"-KEY-1", "QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L", 58)},
	{"JWT", "", func(d dice) string {
		part := func(v object) string { return strings.TrimRight(b64(encode(v)), "=") }
		return part(object{"alg": "HS256", "typ": "JWT"}) + "." + part(object{"sub": d.uuid()}) + "." + d.text(alnum, 43)
	}},
	{"private key", "", func(d dice) string { return d.pem(d.pick("RSA ", "EC ", "OPENSSH ", "") + "PRIVATE KEY") }},
}

func (d dice) name() string {
	return d.pick("billing", "api", "auth", "token", "secret", "task") + "-" + d.pick("prod", "asia", "key", "service") + "-" + d.hex(6)
}

func (d dice) arn(service, resource string) string {
	return "arn:aws:" + service + ":eu-west-1:" + d.text(digits, 12) + ":" + resource
}

// lookAlikes return a name and a value that is no secret.
var lookAlikes = []func(d dice) (name, value string){
	func(d dice) (string, string) { return "password_policy", d.pick("excellent", "good", "fair") },
	func(d dice) (string, string) {
		return d.pick("kms_key_id", "key_id", "encryption_key", "master_key"), d.arn("kms", "key/"+d.uuid())
	},
	func(d dice) (string, string) {
		return d.pick("kms_key_id", "kms_master_key_id", "tenant_id", "client_id"), d.uuid()
	},
	func(d dice) (string, string) {
		return d.pick("secret_arn", "secret_id", "DB_PASSWORD", "valueFrom"), d.arn("secretsmanager", "secret:"+d.name()+"-"+d.text(alnum, 6))
	},
	func(d dice) (string, string) {
		return d.pick("secret_name", "secretName", "key_name", "existingSecret", "secret"), d.name()
	},
	func(d dice) (string, string) {
		return "secret", "projects/" + d.text(digits, 12) + "/secrets/" + d.name()
	},
	func(d dice) (string, string) { return "id", d.pick("vpc-", "subnet-", "i-", "sg-") + d.hex(17) },
	func(d dice) (string, string) {
		return "unique_id", d.pick("AROA", "AIDA", "ANPA") + d.text(uppers+digits, 17)
	},
	func(d dice) (string, string) {
		return d.pick("etag", "content_md5", "commit", "user_data"), d.hex(32 + 8*d.IntN(2))
	},
	func(d dice) (string, string) { return "source_code_hash", d.base64(43) + "=" },
	func(d dice) (string, string) { return "image", "registry.test/" + d.name() + "@sha256:" + d.hex(64) },
	func(d dice) (string, string) {
		return d.pick("public_key", "ssh_key", "key"), "ssh-rsa AAAAB3NzaC1yc2E" + d.base64(360)
	},
	func(d dice) (string, string) { return "public_key_pem", d.pem("PUBLIC KEY") },
	func(d dice) (string, string) { return "cluster_ca_certificate", b64(d.pem("CERTIFICATE")) },
	func(d dice) (string, string) { return "key_fingerprint", "SHA256:" + d.base64(43) },
	func(d dice) (string, string) { return d.pick("key", "s3_key"), "builds/" + d.hex(32) + ".zip" },
	func(d dice) (string, string) {
		return d.pick("hash_key", "partition_key", "primary_key"), d.pick("CustomerOrderId", "user_id")
	},
	func(d dice) (string, string) {
		return d.pick("creation_token", "client_token"), "terraform-" + d.text(digits, 26)
	},
	func(d dice) (string, string) {
		return d.pick("token_url", "auth_uri"), "https://login.test/" + d.uuid() + "/oauth2/token"
	},
	func(d dice) (string, string) {
		return "url", "postgres://" + d.name() + "@db.internal:5432/app?sslmode=require"
	},
	func(d dice) (string, string) {
		return "password", d.pick("${var.password}", "$DB_PASSWORD", "changeme", "********", "<password>")
	},
	func(d dice) (string, string) {
		return d.pick("password_file", "private_key", "credentials"), "/etc/" + d.pick("app", "tls") + "/login.pem"
	},
	func(d dice) (string, string) {
		return d.pick("http_tokens", "require_password", "auth"), d.pick("required", "true", "none")
	},
	func(d dice) (string, string) {
		return d.pick("minimum_password_length", "token_ttl", "id_token_validity"), d.text(digits, 4)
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
