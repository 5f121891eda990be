// Command tfblackbox is a flight recorder for Terraform and OpenTofu state.
package main

import (
	"os"

	"github.com/tfblackbox/tfblackbox/cli"
)

func main() { os.Exit(cli.Main()) }
