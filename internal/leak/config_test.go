package leak_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tfblackbox/tfblackbox/internal/leak"
	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
)

const configuration = `terraform {
  backend "http" {
    password = "weak"
  }
}
provider "aws" {
  alias      = "eu"
  secret_key = "invented-4Kq9-zR2"
  token      = var.token
}
variable "login" {
  sensitive = true
  default   = "x7Kp2mQ9vL4nB8wT"
}
variable "db_password" {
  default = "changeme"
}
`

func TestConfigurationHoweverItIsSaved(t *testing.T) {
	crlf := strings.ReplaceAll(configuration, "\n", "\r\n")
	forms := map[string]string{"plain": configuration, "BOM": "\ufeff" + configuration, "CRLF": crlf}
	for name, order := range map[string]unicode.Endianness{"UTF-16LE": unicode.LittleEndian, "UTF-16BE": unicode.BigEndian} {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		check(t, err)
		forms[name] = text
	}
	for name, text := range forms {
		t.Run(name, func(t *testing.T) {
			expect(t, inConfig(t, "main.tf", text),
				"credential backend.config.password@3=weak",
				"credential provider.aws.eu.secret_key@8=invented-4Kq9-zR2",
				"credential var.login@13=x7Kp2mQ9vL4nB8wT")
		})
	}
}

func TestUTF16WithoutAMarkIsNotClean(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		text, err := unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().Bytes([]byte(configuration))
		check(t, err)
		for _, name := range []string{"main.tf", "main.tf.json", "backend.hcl"} {
			if _, err := leak.InConfig(tfconfig.NewSource(name, text)); err == nil || !strings.Contains(err.Error(), "UTF-16") {
				t.Errorf("%s: got %v, want the cause", name, err)
			}
		}
	}
}

func TestLiteralsInEveryBlock(t *testing.T) {
	expect(t, inConfig(t, "main.tofu", `terraform {
  encryption {
    key_provider "pbkdf2" "main" { passphrase = "invented-horse-battery-staple" }
    key_provider "pbkdf2" "next" { passphrase = var.passphrase }
  }
}
data "terraform_remote_state" "network" {
  backend = "s3"
  config = {
    key        = "network/terraform.tfstate"
    secret_key = "weak"
    token      = "<token>"
  }
}
locals {
  secret_key  = "invented-4Kq9-zR2"
  db_password = "${var.prefix}-db"
}
resource "aws_db_instance" "main" {
  password           = "invented-8Lm3-yT5"
  password_wo        = ephemeral.random_password.db.result
  master_password    = "changeme"
  secret_name        = "db-password"
  client_secret      = "my-client-secret"
  api_token          = "API_TOKEN"
  auth_key           = "sampleAuthKey"
}
`),
		"credential key_provider.pbkdf2.main.passphrase@3=invented-horse-battery-staple",
		"credential data.terraform_remote_state.network.config.secret_key@11=weak",
		"credential local.secret_key@16=invented-4Kq9-zR2",
		"credential aws_db_instance.main.password@20=invented-8Lm3-yT5")
}

func TestAPasswordInAForEachKey(t *testing.T) {
	const key = `["https://ci:invented-4Kq9-zR2@git.internal/x"]` //nolint:gosec // It opens nothing.
	s := statetest.State(`t.a`+key+`=1`, `module.m`+key+`.t.b=2`, `t.c["https://git.internal/x"]=3`)
	for range 2 { // The second time, the pieces have their marks.
		expect(t, leak.InResources(s.Resources()),
			`unmarked t.a["https://ci:(sensitive)@git.internal/x"].(key)=invented-4Kq9-zR2`,
			`unmarked module.m["https://ci:(sensitive)@git.internal/x"].t.b.(key)=invented-4Kq9-zR2`)
	}
}

func TestTerragrunt(t *testing.T) {
	expect(t, inConfig(t, "terragrunt.hcl", `remote_state {
  backend = "s3"
  config = {
    secret_key = "weak"
    token      = get_env("TOKEN")
  }
}
generate "provider" {
  path     = "provider.tf"
  contents = <<EOF
provider "vault" {
  token = "invented-4Kq9-zR2"
}
EOF
}
terraform {
  source = "git::https://ci:other@git.internal/a.git"
}
inputs = { db_password = "invented-8Lm3-yT5" }
`),
		"credential backend.config.secret_key@4=weak",
		"credential provider.vault.token@12=invented-4Kq9-zR2",
		"module-source terraform.source@17=other",
		"credential inputs.db_password@19=invented-8Lm3-yT5")
}

func TestOneKeyIsOneValueHoweverItIsWritten(t *testing.T) {
	key := newDice(3).PEM("PRIVATE KEY")
	inResource := func(expression string) []leak.Leak {
		return inConfig(t, "main.tf", "resource \"a\" \"b\" {\n  c = trimspace("+expression+"\n)\n}\n")
	}
	expect(t, inResource(tfstate.Quote(key)), "credential main.tf@2="+key)
	expect(t, inResource(tfstate.Quote(toJSON(object{"private_key": key}))), "credential main.tf@2="+key)
	expect(t, inResource("<<-EOF\r\n  "+strings.ReplaceAll(key, "\n", "\r\n  ")+"\r\n  EOF"), "credential main.tf@3="+key)
}

func TestBrokenConfigurationGivesAnErrorAndItsTokens(t *testing.T) {
	token := newDice(4).GitHubToken()
	leaks, err := leak.InConfig(tfconfig.NewSource("main.tf", []byte("provider \"github\" {\n  token = \""+token+"\"\n")))
	if err == nil || strings.Contains(err.Error(), token) {
		t.Errorf("got the error %v, want one that quotes nothing", err)
	}
	expect(t, leaks, "credential main.tf@2="+token)
}

func TestPlacesHoldNoSecret(t *testing.T) {
	const password = "invented-4Kq9-zR2" //nolint:gosec // It opens nothing.
	leaks := inState(`db.a["` + password + `"]={"password":"` + password + `"}`)
	if len(leaks) != 1 || strings.Contains(leaks[0].Place, password) {
		t.Errorf("got %v, want one leak with a masked place", leaks)
	}
}

func TestWhatTerraformPrintsIsUnmarked(t *testing.T) {
	expect(t, inState(
		`db.a={"password":"invented-1-Kq9z","tags":{"password":"invented-2-Kq9z"}}`,
		`db.b={"attributes":{"password":"invented-3-Kq9z"},"identity_schema_version":0}`,
		`output.password={"value":"invented-4-Kq9z"}`,
		`output.token={"value":"invented-5-Kq9z","sensitive":true}`,
	),
		"secret db.a.password=invented-1-Kq9z", // The provider may hide it, and old releases do not say.
		"unmarked db.a.tags.password=invented-2-Kq9z",
		"unmarked db.b.password=invented-3-Kq9z",
		"unmarked output.password=invented-4-Kq9z",
		"secret output.token=invented-5-Kq9z")
}
