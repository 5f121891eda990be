package leak_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/tfblackbox/tfblackbox/internal/secret/secrettest"
)

const base32 = secrettest.Uppers + "234567"

type object = map[string]any

func toJSON(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// dice adds the values that only this corpus has.
type dice struct{ secrettest.Dice }

func newDice(seed uint64) dice { return dice{secrettest.NewDice(seed)} }

func (d dice) word() string {
	return d.Pick("billing", "orders", "atlas", "falcon", "search", "ledger")
}

// password has the signs that each setting must escape.
func (d dice) password() string { return d.Text(secrettest.Alnum+"!#%&*()-_=+[]<>:?@/", 16+d.IntN(16)) }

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
	anon := d.Pick("upstream", "integration", "ci", "setting_a")
	key, login := d.PEM("PRIVATE KEY"), d.Text(secrettest.Alnum, 18)
	return map[string]sample{
		"generated password": bare(d.Pick("admin_password", "masterPassword", "SMTP_PASS", "ldap_bind_pwd"), d.password()),
		"chosen password":    bare(d.Pick("db_password", "root_password"), d.Pick("Summer", "Tr0ub4dor", "hunter")+d.Text(secrettest.Digits, 4)+d.Pick("", "!")),
		"passphrase":         bare("key_passphrase", d.word()+"-horse-"+d.word()+"-staple"),
		"aws secret key":     bare(d.Pick("aws_secret_access_key", "secret_key"), d.Base64(30)),
		"aws session token":  bare("aws_session_token", "IQoJb3JpZ2luX2Vj"+d.Base64(240)),
		"azure storage key":  bare(d.Pick("storage_account_key", "primary_access_key"), d.Base64(64)),
		"azure client":       bare("client_secret", d.Text(secrettest.Alnum, 3)+"8Q~"+d.Text(secrettest.Alnum+"_~.-", 33)+"a"),
		"datadog":            bare(d.Pick("datadog_api_key", "DD_APP_KEY"), d.Hex(32)),
		"uuid token":         bare(d.Pick("consul_token", "heroku_api_key"), d.UUID()),
		"cloudflare":         bare("cloudflare_api_token", d.Text(secrettest.Alnum+"_-", 40)),
		"rails":              bare("SECRET_KEY_BASE", d.Hex(128)),
		"signing secret":     bare(d.Pick("jwt_secret", "webhook_secret", "encryption_key"), d.Base64(32)),
		"github":             bare(anon, d.GitHubToken()),
		"github, fine":       bare(anon, "github_pat_"+d.Text(secrettest.Alnum, 22)+"_"+d.Text(secrettest.Alnum, 59)),
		"gitlab":             bare(anon, "glpat-"+d.Text(secrettest.Alnum, 20)),
		"slack":              bare(anon, "xoxb-"+d.Text(secrettest.Digits, 12)+"-"+d.Text(secrettest.Digits, 13)+"-"+d.Text(secrettest.Alnum, 24)),
		"stripe":             bare(anon, "sk_live_"+d.Text(secrettest.Alnum, 24)),
		"sendgrid":           bare(anon, "SG."+d.Text(secrettest.Alnum, 22)+"."+d.Text(secrettest.Alnum, 43)),
		"npm":                bare(anon, "npm_"+d.Text(secrettest.Alnum, 36)),
		"hcp terraform":      bare(anon, d.Text(secrettest.Alnum, 14)+".atlasv1."+d.Text(secrettest.Alnum, 67)),
		"vault":              bare(anon, "hvs."+d.Text(secrettest.Alnum, 95)),
		"digitalocean":       bare(anon, "dop_v1_"+d.Hex(64)),
		"google api key":     bare(anon, "AIza"+d.Text(secrettest.Alnum, 35)),
		"jwt":                bare(anon, d.JWT()),
		"private key":        bare(anon, d.PEM(d.Pick("RSA", "EC", "OPENSSH")+" PRIVATE KEY")),
		"service account":    {anon, toJSON(object{"type": "service_account", "private_key_id": d.Hex(40), "private_key": key + "\n"}), key},
		"database url":       inURL("database_url", d.Pick("postgres", "mongodb+srv", "amqps")+"://app:%s@db.internal/app", d.password()),
		"url with an at":     inURL("cache_url", "rediss://:%s@cache.internal:6380/0", d.Text(secrettest.Alnum, 8)+"@"+d.Text(secrettest.Alnum, 8)),
		"jdbc":               within("jdbc_url", "jdbc:mysql://db.internal/app?user=app&password=%s&useSSL=true", d.Text(secrettest.Alnum, 20)),
		"ado.net":            within("connection", "Server=tcp:db.internal,1433;User ID=app;Password=%s;Encrypt=True;", d.Text(secrettest.Alnum, 20)),
		"azure connection":   within("storage", "DefaultEndpointsProtocol=https;AccountName=app;AccountKey=%s;EndpointSuffix=core.windows.net", d.Base64(64)),
		"sas url":            inURL("package_url", "https://app.blob.core.windows.net/c/app.zip?sv=2022-11-02&sp=r&sig=%s", d.Base64(32)),
		"bearer header":      within("authorization", "Bearer %s", d.Text(secrettest.Alnum, 40)),
		"basic header":       {"authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte("ci:"+login)), login},
	}
}

// lookAlikes returns one of each kind of value that is no secret.
func (d dice) lookAlikes() map[string]sample {
	account := d.Text(secrettest.Digits, 12)
	named := func(value string, names ...string) sample { return sample{name: d.Pick(names...), value: value} }
	return map[string]sample{
		"password policy": named(d.Pick("excellent", "good", "fair"), "password_policy", "password_strength", "password_complexity"),
		"kms key id":      named(d.UUID(), "kms_key_id", "kms_key", "master_key_id"),
		"kms arn":         named("arn:aws:kms:eu-west-1:"+account+":key/"+d.UUID(), "encryption_key", "kms_key_arn"),
		"secret arn":      named("arn:aws:secretsmanager:eu-west-1:"+account+":secret:db-"+d.Text(secrettest.Alnum, 6), "db_password", "secret"),
		"google secret":   named("projects/"+account+"/secrets/"+d.word()+"/versions/3", "api_key", "secret"),
		"key vault":       named("https://app.vault.azure.net/secrets/db/"+d.Hex(32), "password", "key_vault_secret_id"),
		"parameter path":  named("/"+d.word()+"/prod/db_password", "password", "password_parameter", "token_ssm"),
		"secret's name":   named(d.word()+d.Pick("-db-credentials", "-tls", "-api-token"), "secret_name", "existingSecret", "password_secret", "secret"),
		"key in a secret": named(d.Pick("postgres-password", "api-token", "AWS_SECRET_ACCESS_KEY"), "passwordKey", "secretKey", "key"),
		"key file":        named(d.Pick("~/.ssh/id_ed25519", "keys/deploy.pem", "./sa.json", `C:\keys\app.pfx`), "private_key", "credentials"),
		"placeholder":     named(d.Pick("CHANGEME", "<token>", "REPLACE_WITH_YOUR_KEY", "xxxxxxxxxxxx", "INSERT-TOKEN-HERE", "mock_secret_key"), "token", "password", "secret_key"),
		"example":         named(d.Pick("wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "my-example-password", "your_api_key", "dummy"), "secret_key", "password", "passphrase"),
		"substitution":    named(d.Pick("$DB_PASSWORD", "{{ vault_password }}", "__DB_PASSWORD__", "#{DbPassword}#", "%DB_PASSWORD%"), "password", "api_key"),
		"access key id":   named("AKIA"+d.Text(base32, 16), "access_key_id", "AWS_ACCESS_KEY_ID", "access_key"),
		"client id":       named(d.UUID(), "client_id", "tenant_id", "token_id", "secret_id"),
		"commit":          named(d.Hex(40), "revision", "commit_sha", "cache_key"),
		"image digest":    named("registry.internal/token-service@sha256:"+d.Hex(64), "image", "auth_image"),
		"code hash":       named(d.Base64(32), "source_code_hash", "checksum", "secret_sha256"),
		"etag":            named(d.Hex(32), "etag", "content_md5", "secrets_checksum"),
		"ssh public key":  named("ssh-ed25519 "+d.Base64(51)+" ci", "public_key", "deploy_key", "key"),
		"public key":      named(d.PEM("PUBLIC KEY"), "signing_key", "public_key_pem"),
		"certificate":     named(base64.StdEncoding.EncodeToString([]byte(d.PEM("CERTIFICATE"))), "cluster_ca_certificate", "client_certificate"),
		"wireguard":       named(d.Base64(32), "peer_public_key", "publicKey"),
		"publishable key": named("pk_live_"+d.Text(secrettest.Alnum, 24), "stripe_publishable_key", "stripe_key"),
		"dns proof":       named("google-site-verification="+d.Text(secrettest.Alnum+"_-", 43), "record", "txt"),
		"dkim":            named("v=DKIM1; k=rsa; p="+d.Base64(162), "dkim_key", "record"),
		"idempotency":     named(d.UUID(), "client_token", "creation_token", "idempotency_key"),
		"object key":      named("builds/"+d.Hex(12)+"/app.zip", "key", "s3_key", "artifact_key"),
		"url":             named("https://login.internal/"+d.UUID()+"/oauth2/token", "token_url", "token_endpoint", "auth"),
		"url with a user": named(d.Pick("ssh://git@git.internal/a/b.git", "postgres://app@db.internal/app", "https://cdn.internal/npm/@scope/pkg@1.2.3"), "url", "source"),
		"choice":          named(d.Pick("required", "SCRAM-SHA-256", "client_secret_basic", "ENABLED"), "http_tokens", "password_encryption", "auth", "token_auth"),
		"duration":        named(d.Pick("3600", "24h", "90"), "token_lifetime", "password_rotation", "secret_ttl"),
		"prose":           named("Password of the admin user. The token: see the runbook.", "description", "password_hint"),
		"iam action":      named(`{"Action":["secretsmanager:GetSecretValue","iam:ChangePassword"],"Resource":"*"}`, "policy", "secret_policy"),
		"resource id":     named(d.Pick("vpc-", "sg-", "ami-")+d.Hex(17), "id", "key"),
		"header's name":   named(d.Pick("X-Api-Key", "Authorization", "X-Auth-Token"), "api_key_header", "token_header"),
	}
}
