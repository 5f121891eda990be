package leak_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
)

const (
	lowers = "abcdefghijklmnopqrstuvwxyz"
	uppers = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits = "0123456789"
	alnum  = lowers + uppers + digits
	base32 = uppers + "234567"
)

type object = map[string]any

func toJSON(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// dice makes up secrets at run time, so that none is written in the source.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 1))} } //nolint:gosec // It must repeat.

func (d dice) text(alphabet string, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[d.IntN(len(alphabet))]
	}
	return string(text)
}

func (d dice) bytes(n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(d.UintN(256)) //nolint:gosec // It fits.
	}
	return data
}

func (d dice) one(of ...string) string { return of[d.IntN(len(of))] }
func (d dice) hex(n int) string        { return d.text("0123456789abcdef", n) }
func (d dice) base64(n int) string     { return base64.StdEncoding.EncodeToString(d.bytes(n)) }
func (d dice) word() string            { return d.one("billing", "orders", "atlas", "falcon", "search", "ledger") }
func (d dice) password() string        { return d.text(alnum+"!#%&*()-_=+[]<>:?@/", 16+d.IntN(16)) }
func (d dice) githubToken() string     { return "ghp_" + d.text(alnum, 36) }

func (d dice) uuid() string {
	return strings.Join([]string{d.hex(8), d.hex(4), d.hex(4), d.hex(4), d.hex(12)}, "-")
}

func (d dice) pem(label string) string {
	return strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: d.bytes(300)})))
}

func (d dice) jwt() string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"RS256","typ":"JWT"}`)) + "." + encode([]byte(`{"sub":"`+d.uuid()+`"}`)) + "." + encode(d.bytes(64))
}

// sample is a named value, and the secret in it if there is one.
type sample struct{ name, value, secret string }

func bare(name, value string) sample { return sample{name, value, value} }

func within(name, format, secret string) sample {
	return sample{name, fmt.Sprintf(format, secret), secret}
}

func inURL(name, format, secret string) sample {
	return sample{name, fmt.Sprintf(format, url.QueryEscape(secret)), secret}
}

// secrets returns one of each kind. Those that have a shape get a name that
// tells nothing.
func (d dice) secrets() map[string]sample {
	anon := d.one("upstream", "integration", "ci", "setting_a")
	key, login := d.pem("PRIVATE KEY"), d.text(alnum, 18)
	return map[string]sample{
		"generated password": bare(d.one("admin_password", "masterPassword", "SMTP_PASS", "ldap_bind_pwd"), d.password()),
		"chosen password":    bare(d.one("db_password", "root_password"), d.one("Summer", "Tr0ub4dor", "hunter")+d.text(digits, 4)+d.one("", "!")),
		"passphrase":         bare("key_passphrase", d.word()+"-horse-"+d.word()+"-staple"),
		"aws secret key":     bare(d.one("aws_secret_access_key", "secret_key"), d.base64(30)),
		"aws session token":  bare("aws_session_token", "IQoJb3JpZ2luX2Vj"+d.base64(240)),
		"azure storage key":  bare(d.one("storage_account_key", "primary_access_key"), d.base64(64)),
		"azure client":       bare("client_secret", d.text(alnum, 3)+"8Q~"+d.text(alnum+"_~.-", 33)+"a"),
		"datadog":            bare(d.one("datadog_api_key", "DD_APP_KEY"), d.hex(32)),
		"uuid token":         bare(d.one("consul_token", "heroku_api_key"), d.uuid()),
		"cloudflare":         bare("cloudflare_api_token", d.text(alnum+"_-", 40)),
		"rails":              bare("SECRET_KEY_BASE", d.hex(128)),
		"signing secret":     bare(d.one("jwt_secret", "webhook_secret", "encryption_key"), d.base64(32)),
		"github":             bare(anon, d.githubToken()),
		"github, fine":       bare(anon, "github_pat_"+d.text(alnum, 22)+"_"+d.text(alnum, 59)),
		"gitlab":             bare(anon, "glpat-"+d.text(alnum, 20)),
		"slack":              bare(anon, "xoxb-"+d.text(digits, 12)+"-"+d.text(digits, 13)+"-"+d.text(alnum, 24)),
		"stripe":             bare(anon, "sk_live_"+d.text(alnum, 24)),
		"sendgrid":           bare(anon, "SG."+d.text(alnum, 22)+"."+d.text(alnum, 43)),
		"npm":                bare(anon, "npm_"+d.text(alnum, 36)),
		"hcp terraform":      bare(anon, d.text(alnum, 14)+".atlasv1."+d.text(alnum, 67)),
		"vault":              bare(anon, "hvs."+d.text(alnum, 95)),
		"digitalocean":       bare(anon, "dop_v1_"+d.hex(64)),
		"google api key":     bare(anon, "AIza"+d.text(alnum, 35)),
		"jwt":                bare(anon, d.jwt()),
		"private key":        bare(anon, d.pem(d.one("RSA", "EC", "OPENSSH")+" PRIVATE KEY")),
		"service account":    {anon, toJSON(object{"type": "service_account", "private_key_id": d.hex(40), "private_key": key + "\n"}), key},
		"database url":       inURL("database_url", d.one("postgres", "mongodb+srv", "amqps")+"://app:%s@db.internal/app", d.password()),
		"url with an at":     inURL("cache_url", "rediss://:%s@cache.internal:6380/0", d.text(alnum, 8)+"@"+d.text(alnum, 8)),
		"jdbc":               within("jdbc_url", "jdbc:mysql://db.internal/app?user=app&password=%s&useSSL=true", d.text(alnum, 20)),
		"ado.net":            within("connection", "Server=tcp:db.internal,1433;User ID=app;Password=%s;Encrypt=True;", d.text(alnum, 20)),
		"azure connection":   within("storage", "DefaultEndpointsProtocol=https;AccountName=app;AccountKey=%s;EndpointSuffix=core.windows.net", d.base64(64)),
		"sas url":            inURL("package_url", "https://app.blob.core.windows.net/c/app.zip?sv=2022-11-02&sp=r&sig=%s", d.base64(32)),
		"bearer header":      within("authorization", "Bearer %s", d.text(alnum, 40)),
		"basic header":       {"authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte("ci:"+login)), login},
	}
}

// lookAlikes returns one of each kind of value that is no secret.
func (d dice) lookAlikes() map[string]sample {
	account := d.text(digits, 12)
	named := func(value string, names ...string) sample { return sample{name: d.one(names...), value: value} }
	return map[string]sample{
		"password policy": named(d.one("excellent", "good", "fair"), "password_policy", "password_strength", "password_complexity"),
		"kms key id":      named(d.uuid(), "kms_key_id", "kms_key", "master_key_id"),
		"kms arn":         named("arn:aws:kms:eu-west-1:"+account+":key/"+d.uuid(), "encryption_key", "kms_key_arn"),
		"secret arn":      named("arn:aws:secretsmanager:eu-west-1:"+account+":secret:db-"+d.text(alnum, 6), "db_password", "secret"),
		"google secret":   named("projects/"+account+"/secrets/"+d.word()+"/versions/3", "api_key", "secret"),
		"key vault":       named("https://app.vault.azure.net/secrets/db/"+d.hex(32), "password", "key_vault_secret_id"),
		"parameter path":  named("/"+d.word()+"/prod/db_password", "password", "password_parameter", "token_ssm"),
		"secret's name":   named(d.word()+d.one("-db-credentials", "-tls", "-api-token"), "secret_name", "existingSecret", "password_secret", "secret"),
		"key in a secret": named(d.one("postgres-password", "api-token", "AWS_SECRET_ACCESS_KEY"), "passwordKey", "secretKey", "key"),
		"key file":        named(d.one("~/.ssh/id_ed25519", "keys/deploy.pem", "./sa.json", `C:\keys\app.pfx`), "private_key", "credentials"),
		"placeholder":     named(d.one("CHANGEME", "<token>", "REPLACE_WITH_YOUR_KEY", "xxxxxxxxxxxx", "INSERT-TOKEN-HERE", "mock_secret_key"), "token", "password", "secret_key"),
		"example":         named(d.one("wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "my-example-password", "your_api_key", "dummy"), "secret_key", "password", "passphrase"),
		"substitution":    named(d.one("$DB_PASSWORD", "{{ vault_password }}", "__DB_PASSWORD__", "#{DbPassword}#", "%DB_PASSWORD%"), "password", "api_key"),
		"access key id":   named("AKIA"+d.text(base32, 16), "access_key_id", "AWS_ACCESS_KEY_ID", "access_key"),
		"client id":       named(d.uuid(), "client_id", "tenant_id", "token_id", "secret_id"),
		"commit":          named(d.hex(40), "revision", "commit_sha", "cache_key"),
		"image digest":    named("registry.internal/token-service@sha256:"+d.hex(64), "image", "auth_image"),
		"code hash":       named(d.base64(32), "source_code_hash", "checksum", "secret_sha256"),
		"etag":            named(d.hex(32), "etag", "content_md5", "secrets_checksum"),
		"ssh public key":  named("ssh-ed25519 "+d.base64(51)+" ci", "public_key", "deploy_key", "key"),
		"public key":      named(d.pem("PUBLIC KEY"), "signing_key", "public_key_pem"),
		"certificate":     named(base64.StdEncoding.EncodeToString([]byte(d.pem("CERTIFICATE"))), "cluster_ca_certificate", "client_certificate"),
		"wireguard":       named(d.base64(32), "peer_public_key", "publicKey"),
		"publishable key": named("pk_live_"+d.text(alnum, 24), "stripe_publishable_key", "stripe_key"),
		"dns proof":       named("google-site-verification="+d.text(alnum+"_-", 43), "record", "txt"),
		"dkim":            named("v=DKIM1; k=rsa; p="+d.base64(162), "dkim_key", "record"),
		"idempotency":     named(d.uuid(), "client_token", "creation_token", "idempotency_key"),
		"object key":      named("builds/"+d.hex(12)+"/app.zip", "key", "s3_key", "artifact_key"),
		"url":             named("https://login.internal/"+d.uuid()+"/oauth2/token", "token_url", "token_endpoint", "auth"),
		"url with a user": named(d.one("ssh://git@git.internal/a/b.git", "postgres://app@db.internal/app", "https://cdn.internal/npm/@scope/pkg@1.2.3"), "url", "source"),
		"choice":          named(d.one("required", "SCRAM-SHA-256", "client_secret_basic", "ENABLED"), "http_tokens", "password_encryption", "auth", "token_auth"),
		"duration":        named(d.one("3600", "24h", "90"), "token_lifetime", "password_rotation", "secret_ttl"),
		"prose":           named("Password of the admin user. The token: see the runbook.", "description", "password_hint"),
		"iam action":      named(`{"Action":["secretsmanager:GetSecretValue","iam:ChangePassword"],"Resource":"*"}`, "policy", "secret_policy"),
		"resource id":     named(d.one("vpc-", "sg-", "ami-")+d.hex(17), "id", "key"),
		"header's name":   named(d.one("X-Api-Key", "Authorization", "X-Auth-Token"), "api_key_header", "token_header"),
	}
}
