package leak_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/secret/secrettest"
)

// schemas holds each backend's settings in Terraform 1.17 and OpenTofu 1.13:
// all that hold a credential as their whole value, and the others that sound as
// if they might.
var schemas = map[string]struct{ credentials, others string }{
	"s3": {
		"access_key secret_key token sse_customer_key",
		"key kms_key_id workspace_key_prefix shared_credentials_file external_id session_name profile",
	},
	"http": {"password client_private_key_pem", "username client_certificate_pem client_ca_certificate_pem"},
	"pg":   {"", "schema_name table_name"},
	"azurerm": {
		"access_key sas_token client_secret client_certificate_password oidc_token oidc_request_token customer_provided_key",
		"key client_id tenant_id subscription_id client_secret_file_path client_certificate_path oidc_token_file_path encryption_scope",
	},
	"gcs":        {"access_token", "kms_encryption_key impersonate_service_account credentials encryption_key"},
	"consul":     {"access_token", "path key_file cert_file"},
	"kubernetes": {"password token client_key", "secret_suffix username client_certificate cluster_ca_certificate config_context_auth_info"},
	"oss":        {"access_key secret_key security_token", "key shared_credentials_file ecs_role_name"},
	"cos":        {"secret_id secret_key security_token", "key shared_credentials_dir cam_role_name"},
	"oci":        {"private_key private_key_password sse_customer_key", "key auth fingerprint private_key_path kms_key_id sse_customer_key_sha256"},
	"remote":     {"token", "hostname organization"},
	"cloud":      {"token", "hostname organization"},
}

func TestEveryBackendsCredentials(t *testing.T) {
	d := newDice(1)
	for backendType, schema := range schemas {
		t.Run(backendType, func(t *testing.T) {
			for name := range strings.FieldsSeq(schema.credentials) {
				expect(t, inBackend(backendType, object{name: "weak"}), "credential backend.config."+name+"=weak")
				expect(t, inBackend(backendType, object{name: ""}))
				expect(t, inBackend(backendType, object{name: nil}))
			}
			for name := range strings.FieldsSeq(schema.others) {
				expect(t, inBackend(backendType, object{name: d.UUID()}))
			}
		})
	}
}

//nolint:gosec // They open nothing.
func TestCredentialsWithinSettings(t *testing.T) {
	d := newDice(2)
	token, key, aes := d.Text(secrettest.Alnum, 24), d.PEM("PRIVATE KEY"), d.Base64(32)
	pkcs12 := base64.StdEncoding.EncodeToString(append([]byte{0x30, 0x82}, d.Bytes(100)...))
	for _, c := range []struct {
		backendType string
		settings    object
		want        string // PLACE=VALUE, or "" for nothing
	}{
		{"s3", object{"assume_role_with_web_identity": object{"web_identity_token": "weak", "role_arn": "a"}}, "assume_role_with_web_identity.web_identity_token=weak"},
		{"s3", object{"endpoints": object{"s3": "https://ann:weak@s3.internal"}}, "endpoints.s3=weak"},
		{"s3", object{"https_proxy": "http://ann:a%40b@proxy.internal:3128"}, "https_proxy=a@b"},
		{"http", object{"lock_address": "https://states.internal/a?private_token=weak"}, "lock_address=weak"},
		{"http", object{"headers": object{"Authorization": "Bearer " + token}}, "headers.Authorization=" + token},
		{"pg", object{"conn_str": `host=db.internal password='a b\'c' user=tf`}, "conn_str=a b'c"},
		{"pg", object{"conn_str": "postgres://db.internal/tf?user=tf&password=weak"}, "conn_str=weak"},
		{"pg", object{"conn_str": "postgres://tf@db.internal/tf?sslmode=require"}, ""},
		{"azurerm", object{"sas_token": "?sv=2022-11-02&sig=a%2Bb"}, "sas_token=a+b"},
		{"azurerm", object{"client_certificate": pkcs12}, "client_certificate=" + pkcs12},
		{"gcs", object{"encryption_key": aes}, "encryption_key=" + aes},
		{"gcs", object{"credentials": toJSON(object{"type": "service_account", "private_key": key + "\n"})}, "credentials.private_key=" + key},
		{"gcs", object{"credentials": toJSON(object{"type": "external_account", "token_url": "https://sts.internal/token"})}, ""},
		{"gcs", object{"credentials": "keys/state.json"}, ""},
		{"consul", object{"http_auth": "ann:weak"}, "http_auth=weak"},
		{"consul", object{"http_auth": "ann"}, ""},
		{"kubernetes", object{"exec": []any{object{"env": object{"AWS_SECRET_ACCESS_KEY": token}}}}, "exec[0].env.AWS_SECRET_ACCESS_KEY=" + token},
		{"kubernetes", object{"exec": []any{object{"args": []string{"--client-id", d.UUID(), "--client-secret", token}}}}, "exec[0].args[3]=" + token},
		{"a-future-backend", object{"api_token": token, "bucket": "a"}, "api_token=" + token},
	} {
		var want []string
		if c.want != "" {
			want = append(want, "credential backend.config."+c.want)
		}
		expect(t, inBackend(c.backendType, c.settings), want...)
	}
}
