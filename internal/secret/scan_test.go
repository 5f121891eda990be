package secret_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/secret/secrettest"
)

func TestMarksAndTypes(t *testing.T) {
	attr := func(name string) string { return `{"type":"get_attr","value":"` + name + `"}` }
	index := func(key string) string { return `{"type":"index","value":{"value":` + key + `,"type":"string"}}` }
	for _, c := range []struct{ name, resourceType, attributes, marks, want string }{
		{"attribute", "x", `{"a":"plain words","b":"other"}`, attr("a"), "a=plain words*"},
		{"null", "x", `{"a":null}`, attr("a"), ""},
		{"boolean", "x", `{"a":true}`, attr("a"), "a=true*"},
		{"map key", "x", `{"m":{"k.1":"v","j":"w"}}`, attr("m") + "," + index(`"k.1"`), "m.k.1=v*"},
		{"list index", "x", `{"l":["v","w"]}`, attr("l") + "," + index("1"), "l.1=w*"},
		{"set element", "x", `{"l":["v","w"]}`, attr("l") + "," + index(`"w"`), "l=*"},
		{"set of objects", "x", `{"l":[{"a":1}]}`, attr("l") + "," + index(`{"a":1}`), "l=*"},
		{"wrapper", "x", `{"d":{"value":{"k":"v","j":"w"},"type":["map","string"]}}`, attr("d") + "," + attr("k"), "d.k=v*"},
		{"false wrapper", "x", `{"d":{"type":"string","value":"v"}}`, attr("d") + "," + attr("value"), "d=v*"},
		{"whole object", "x", `{"o":{"host":"db.internal","pin":"open sesame"}}`, attr("o"), "o=* | o.pin=open sesame*"},
		{
			"input repeated", "terraform_data", `{"input":{"value":"1","type":"string"},"output":{"value":"1","type":"string"}}`,
			attr("input"), "input=1* | output=1",
		},
		{"random password", "random_password", `{"id":"none","result":"hunter22"}`, "", "result=hunter22!"},
		{"random string", "random_string", `{"result":"hunter22"}`, "", ""},
		{"secure parameter", "aws_ssm_parameter", `{"type":"SecureString","value":"hunter22"}`, "", "value=hunter22!"},
		{"plain parameter", "aws_ssm_parameter", `{"type":"String","value":"hunter22"}`, "", "value=hunter22"},
		{"Kubernetes secret", "kubernetes_secret", `{"data":{"a":"hunter22"},"type":"Opaque"}`, "", "data= | data.a=hunter22"},
		{"Kubernetes manifest", "x", `{"m":{"data":{"a":"hunter22"},"kind":"Secret"}}`, "", "m.data= | m.data.a=hunter22"},
		{"config map", "x", `{"m":{"data":{"a":"hunter22"},"kind":"ConfigMap"}}`, "", ""},
		{
			"JSON in a secret", "aws_secretsmanager_secret_version", `{"secret_string":"{\"password\":\"hunter22\"}"}`, "",
			`secret_string.password=hunter22! | secret_string={"password":"hunter22"}`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			marks := ""
			if c.marks != "" {
				marks = "[" + c.marks + "]"
			}
			hits := inInstance(t, c.resourceType, `{"attributes":`+c.attributes+`,"sensitive_attributes":[`+marks+`]}`)
			if got := describe(hits); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestNames(t *testing.T) {
	generated := newDice(1).Text(secrettest.Alnum, 32)
	for _, c := range []struct{ names, value, want string }{
		{"password master_password dbPassword DBPassword PGPASSWORD db-pass admin_pw password_2 password_wo", "hunter2", "hunter2!"},
		{"token authToken api_key APIKey apikey client_secret secret_access_key private_key_pem_pkcs8", "made-up-value", "made-up-value!"},
		{"secret credentials master_key", "made-up-value", "made-up-value"},
		{"secret SECRET_KEY_BASE primary_key db_password_replica", generated, generated + "!"},
		{"key password_hash encrypted_password client_token", generated, generated},
		{"password_policy secret_arn kms_key_id kms_key public_key key_name token_url bypass hash_key creation_token", generated, ""},
		{"key primary_key existingSecret", "made-up-value", ""},
		{"password", "changeme", "changeme"},
		{"password", "$uperman", "$uperman"},
		{"webhook_url", "https://chat.test/hooks/1", "https://chat.test/hooks/1"},
		{"password", "${var.password}", ""},
		{"password PWD", "/run/secrets/db", ""},
		{"password secret", "arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-AbCdEf", ""},
		{"password token", "true", ""},
		{"authorization", "AWS_IAM", ""},
	} {
		for name := range strings.FieldsSeq(c.names) {
			if got := describe(secret.InValue(name, gjson.Parse(encode(c.value)))); got != c.want {
				t.Errorf("%s = %s: got %q, want %q", name, c.value, got, c.want)
			}
		}
	}
}

func TestStructures(t *testing.T) {
	for value, want := range map[string]string{
		`[{"name":"DB_PASSWORD","value":"hunter2"},{"name":"HOST","value":"db"}]`: "0.value=hunter2!",
		`{"passwords":{"ann":"hunter2"}}`:                                         "passwords.ann=hunter2",
		`{"password":{"description":"Who may log in","type":"string"}}`:           "",
		`{"set_sensitive":[{"name":"db.login","value":"hunter2"}]}`:               "set_sensitive.0.value=hunter2",
		`{"password":123456}`: "password=123456!",
		`{"secret_key_ref":[{"key":"password","secret":"db-login"}]}`:          "",
		encode(encode(object{"a": encode([]object{{"password": "hunter2"}})})): "a.0.password=hunter2!",
		encode(object{"a": b64(`{"password":"hunter2"}`)}):                     "a=hunter2!",
	} {
		if got := describe(secret.InValue("v", gjson.Parse(value))); got != want {
			t.Errorf("%s: got %q, want %q", value, got, want)
		}
	}
}

func TestOutputs(t *testing.T) {
	for _, c := range []struct{ name, output, want string }{
		{"a", `{"value":1,"type":"number","sensitive":true}`, "1*"},
		{"a", `{"value":"hunter2","type":"string"}`, ""},
		{"db_password", `{"value":"hunter2","type":"string"}`, "hunter2!"},
		{"a", `{"value":{"id":"db-1","password":"hunter2"},"sensitive":true}`, "* | password=hunter2!*"},
	} {
		if got := describe(secret.InOutput(c.name, gjson.Parse(c.output))); got != c.want {
			t.Errorf("%s: got %q, want %q", c.output, got, c.want)
		}
	}
}

func TestPrivateBlob(t *testing.T) {
	for blob, want := range map[string]string{
		`null`: "",
		`{"e2bfb730-ecaa-11e6-8f88-34363bc7c4c0":{"create":600000000000},"schema_version":"1"}`: "",
		encode(object{"saved": b64(`{"password":"hunter2"}`)}):                                  "(private)=hunter2!",
	} {
		hits := inInstance(t, "x", encode(object{"attributes": object{"id": "a"}, "private": b64(blob)}))
		if got := describe(hits); got != want || hits.Covers(secret.Path{"id"}) {
			t.Errorf("%s: got %q, want %q", blob, got, want)
		}
	}
}

func TestHashOfTextThatHoldsASecret(t *testing.T) {
	const content = "user=ann\npassword=hunter2\n"
	hits := inInstance(t, "local_file", encode(object{"attributes": object{
		"content": content, "content_sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(content))), "other": fmt.Sprintf("%x", sha256.Sum256(nil)),
	}}))
	if !hits.Covers(secret.Path{"content_sha256"}) || hits.Covers(secret.Path{"other"}) {
		t.Errorf("got %s", describe(hits))
	}
}

func TestCovers(t *testing.T) {
	for _, n := range []int{1, 1000} {
		logins := func(name string) secret.Hits {
			return secret.InValue("v", gjson.Parse(encode(object{name: slices.Repeat([]object{{"password": "hunter2", "user": "ann"}}, n)})))
		}
		hits, last := logins("a"), strconv.Itoa(n-1)
		for path, want := range map[string]bool{"a N password": true, "a N password x": true, "a N user": false, "a N": false, "": false} {
			if hits.Covers(strings.Fields(strings.ReplaceAll(path, "N", last))) != want {
				t.Errorf("%d hits: Covers(%s) is not %t", n, path, want)
			}
		}
		if joined := slices.Concat(hits, logins("b")); !joined.Covers(secret.Path{"a", last, "password"}) || !joined.Covers(secret.Path{"b", last, "password"}) {
			t.Errorf("%d hits: joining lost some", n)
		}
	}
}

func TestUnwrap(t *testing.T) {
	for value, want := range map[string]string{
		`{"value":"a","type":"string"}`:            `"a"`,
		`{"type":["list","number"],"value":[1]}`:   `[1]`,
		`{"type":"A","value":"a"}`:                 "",
		`{"name":"n","type":"string","value":"a"}`: "",
		`{"type":"string"}`:                        "",
		`"a"`:                                      "",
	} {
		if want == "" {
			want = value
		}
		if got := secret.Unwrap(gjson.Parse(value)).Raw; got != want {
			t.Errorf("Unwrap(%s) = %s", value, got)
		}
	}
}

func TestEmbedded(t *testing.T) {
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	for text, want := range map[string]bool{
		` {"a":1} `: true, `[]`: true, nested(200): true, "[" + strings.Repeat("{},", 500) + "1]": true,
		`1`: false, `"a"`: false, `{"a":`: false, `[a]`: false, `{} {}`: false, nested(100_000): false,
	} {
		if _, got := secret.Embedded(gjson.Parse(encode(text))); got != want {
			t.Errorf("Embedded(%.20s) is %t", text, got)
		}
	}
}

func TestWhatIsOverALimitIsMasked(t *testing.T) {
	layered := "password=hunter2"
	for range 10 {
		layered = b64(layered)
	}
	for name, value := range map[string]string{
		"depth":     strings.Repeat("[", 1000) + strings.Repeat("]", 1000),
		"values":    "[" + strings.Repeat("1,", 1_000_000) + "1]",
		"layers":    encode(layered),
		"expansion": encode(gzipped(strings.Repeat(" ", 1<<20) + "password=hunter2")),
	} {
		if hits := secret.InValue("v", gjson.Parse(value)); len(hits) != 1 || hits[0].Kind != secret.KindUnscanned || hits[0].Certain {
			t.Errorf("%s: got %+v", name, hits)
		}
	}
}
