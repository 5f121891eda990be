package secret_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/secret/secrettest"
)

// In the tables, § stands for the secret.
var textsWithSecrets = []string{
	"postgres://ann:§@db.internal:5432/app",
	"redis://:§@cache",
	"git::https://§@github.com/o/r.git?ref=v1",
	"https://§:x-oauth-basic@github.com/o/r@v1",
	"https://a.test/x,https://ann:§@b.test/y",
	"ann:§@tcp(db:3306)/app",
	"https://a.test/x?token=§&page=2",
	"https://a.blob.core.windows.net/c?sv=2020&sig=§",
	"Server=db;Password=§;User Id=ann",
	"host=db password=§ sslmode=require",
	"#!/bin/sh\nexport DB_PASSWORD='§'\nrun",
	"docker run -e API_KEY=§ app",
	"run --password § --verbose",
	"curl -u ann:§ https://a.test",
	`curl -H "Authorization: Bearer §" https://a.test`,
	`echo "{\"password\":\"§\"}" > login.json`,
	"backend \"http\" {\n  password = \"§\"\n}",
	"db:\n  password: § # rotate\n  user: ann",
	"db:\n  password: |\n    §\n  user: ann",
	"env:\n- name: DB_PASSWORD\n  value: §\n- name: HOST\n  value: db",
	"data:\n  a: §\nkind: Secret\n---\nkind: ConfigMap\ndata:\n  b: visible",
	"key: |\n  user = ann\n  password = §\n",
	"<user>ann</user><password>§</password>",
}

func TestSecretsInText(t *testing.T) {
	value := newDice(2).Text(secrettest.Alnum, 24)
	for _, pattern := range textsWithSecrets {
		text := strings.ReplaceAll(pattern, "§", value)
		for _, form := range []string{text, b64(text), "data: " + gzipped(text), encode([]string{text})} {
			if got := describe(secret.InText(form)); got != value+"!" {
				t.Errorf("%q as %q: got %q", pattern, form, got)
			}
		}
		if got, want := new(secret.Mask).Redact(text), strings.ReplaceAll(pattern, "§", secret.Redacted); got != want {
			t.Errorf("redacted to %q, want %q", got, want)
		}
	}
}

func TestAwkwardPasswords(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://ann:a%40b%2Fc@db/app":       "a@b/c!",
		"postgres://ann:a@b/c#d@db/app":         "a@b/c#d!",
		"https://a.test/?sig=x7Kp2%2BmQ9vL4%3D": "x7Kp2+mQ9vL4=!",
		"PASSWORD=abc(def":                      "abc(def!",
		"PASSWORD=ab&c;d\n":                     "ab&c;d!",
		`password: "two words"`:                 "two words!",
		"password: two words":                   "two words",
	} {
		if got := describe(secret.InText(text)); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestBasicLogin(t *testing.T) {
	password := newDice(4).Text(secrettest.Alnum, 24)
	header := "Authorization: Basic " + b64("ann:"+password)
	if got := describe(secret.InText(header)); !strings.HasSuffix(got, password+"!") || strings.Count(got, "!") != 1 {
		t.Errorf("got %q, want only the password to be certain", got)
	}
	if got, want := new(secret.Mask).Redact(header), "Authorization: Basic "+secret.Redacted; got != want {
		t.Errorf("redacted to %q, want %q", got, want)
	}
}

func TestTokenThatStartsLikeAnAllowedExample(t *testing.T) {
	d := newDice(5)
	token := "hvs." + d.Text("abcdefghijklmnopqrstuvwxyz", 24) + d.Text(secrettest.Alnum, 70)
	if got := describe(secret.InText(token)); got != token+"!" {
		t.Errorf("got %q", got)
	}
}

func TestLookAlikesUnderClearNamesAreOnlyMasked(t *testing.T) {
	for name, value := range map[string]string{
		"password": "__DB_PASSWORD__", "private_key": "keys/deploy.pem", "secretKey": "postgres-password", "token": "insert-token-here",
	} {
		if got := describe(secret.InValue(name, gjson.Parse(encode(value)))); got != value {
			t.Errorf("%s: got %q, want %q", name, got, value)
		}
	}
}

func TestHarmlessText(t *testing.T) {
	d := newDice(3)
	for _, text := range []string{
		"arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-AbCdEf",
		"secretsmanager:GetSecretValue",
		"https://a.test:8443/users/ann@a.test",
		"ssh://git@github.com/o/r.git",
		"postgres://ann:${var.password}@db/app",
		"registry.test/app@sha256:" + d.Hex(64),
		"password = var.db_password",
		"password = random_password.db.result",
		"key = record['object']['key']",
		`password = file("login.txt")`,
		"PASSWORD=$(cat /run/login) TOKEN=$TOKEN API_KEY= run",
		"password: {{ .Values.password }}",
		"password:\n  enabled: true",
		`password_policy = "excellent"`,
		"docker login --password-stdin registry.test",
		"ghp" + "_" + strings.Repeat("x", 36),
		"ghp" + "_" + d.Text(secrettest.Alnum, 20),
		d.PEM("CERTIFICATE"), d.PEM("PUBLIC KEY"), b64(d.PEM("CERTIFICATE")),
		b64("#!/bin/sh\necho hello\n"), gzipped("#!/bin/sh\necho hello\n"),
	} {
		if hits := secret.InText(text); len(hits) > 0 {
			t.Errorf("%q: got %q", text, describe(hits))
		}
	}
}

func TestShapes(t *testing.T) {
	d := newDice(4)
	for _, c := range []struct {
		value, kind string
		certain     bool
	}{
		{d.GitHubToken(), "github-pat", true},
		{d.PEM("RSA PRIVATE KEY"), secret.KindPrivateKey, true},
		{"AKIA" + d.Text(secrettest.Uppers, 16), "aws-access-token", false},
		{"$2a$10$" + d.Text(secrettest.Alnum, 53), secret.KindPasswordHash, false},
	} {
		hits := secret.InText("before " + c.value + " after")
		if len(hits) != 1 || hits[0].Value != c.value || hits[0].Kind != c.kind || hits[0].Certain != c.certain {
			t.Errorf("%s: got %+v", c.kind, hits)
		}
	}
}

func FuzzAnyText(f *testing.F) {
	for _, pattern := range textsWithSecrets {
		f.Add(strings.ReplaceAll(pattern, "§", "hunter22"))
	}
	f.Add(`{"a":[{"value":"hunter\u00322","type":"string"},null,1e+3]}`)
	m := maskOf("hunter22")
	f.Fuzz(func(t *testing.T, text string) {
		secret.InValue("password", gjson.Parse(text))
		redacted := m.Redact(text)
		if strings.Contains(redacted, "hunter22") || !m.Hides(text) && redacted != text {
			t.Errorf("%q became %q", text, redacted)
		}
	})
}
