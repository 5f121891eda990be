// Command manual writes the man pages and shell completions that packages ship.
// It is a program of its own, so that tfblackbox links no Markdown renderer.
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/tfblackbox/tfblackbox/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual DIRECTORY")
	}
	if err := write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func write(dir string) error {
	root := cli.Command()
	var bash, zsh, fish bytes.Buffer
	return errors.Join(
		root.GenBashCompletionV2(&bash, true), save(&bash, dir, "completions", "tfblackbox.bash"),
		root.GenZshCompletion(&zsh), save(&zsh, dir, "completions", "_tfblackbox"),
		root.GenFishCompletion(&fish, true), save(&fish, dir, "completions", "tfblackbox.fish"),
		writePages(root, filepath.Join(dir, "man1")),
	)
}

// literal keeps help, which is plain text, from being read as Markdown.
var literal = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "~", `\~`)

func writePages(cmd *cobra.Command, dir string) error {
	if !cmd.IsAvailableCommand() {
		return nil
	}
	cmd.DisableAutoGenTag, cmd.Long = true, literal.Replace(cmd.Long)
	var page bytes.Buffer
	zipped := gzip.NewWriter(&page)
	err := errors.Join(
		doc.GenMan(cmd, &doc.GenManHeader{Source: "tfblackbox", Manual: "tfblackbox manual"}, zipped),
		zipped.Close(),
		save(&page, dir, strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1.gz"),
	)
	for _, sub := range cmd.Commands() {
		err = errors.Join(err, writePages(sub, dir))
	}
	return err
}

//nolint:gosec // Every user may read a manual.
func save(content *bytes.Buffer, names ...string) error {
	path := filepath.Join(names...)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o644)
}
