package tfconfig

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

// Passphrases returns those that are spelt out in the value of TF_ENCRYPTION,
// OpenTofu's own variable. What it cannot read is OpenTofu's to complain about.
func Passphrases(encryption string) (passphrases []string) {
	if encryption == "" {
		return nil
	}
	file, diags := hclsyntax.ParseConfig([]byte(encryption), "", hcl.InitialPos)
	if diags.HasErrors() {
		file, _ = hcljson.Parse([]byte(encryption), "")
	}
	var body struct {
		Providers []struct {
			Type       string   `hcl:"type,label"`
			Name       string   `hcl:"name,label"`
			Passphrase string   `hcl:"passphrase,optional"`
			Rest       hcl.Body `hcl:",remain"`
		} `hcl:"key_provider,block"`
		Rest hcl.Body `hcl:",remain"`
	}
	_ = gohcl.DecodeBody(file.Body, nil, &body)
	for _, p := range body.Providers {
		if p.Passphrase != "" {
			passphrases = append(passphrases, p.Passphrase)
		}
	}
	return passphrases
}
