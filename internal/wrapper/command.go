package wrapper

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/secret"
)

// program is a kind of command.
type program int

const (
	script     program = iota // anything else, of which we know only where it starts
	terraform                 // or OpenTofu
	terragrunt                // which runs one of those in directories of its own
)

// Atlantis and version managers put the version in the name.
var terraformName = regexp.MustCompile(`^(terraform|tofu)([-_]?v?\d.*|-bin)?$`)

// effect is what a subcommand does with states.
type effect int

const (
	ignores  effect = iota
	reads           // the selected workspace's
	writes          // likewise
	spansAll        // it may write any workspace's
)

var subcommands = map[string]effect{
	"fmt": ignores, "get": ignores, "login": ignores, "logout": ignores, "test": ignores, "validate": ignores, "version": ignores,
	"console": reads, "force-unlock": reads, "graph": reads, "output": reads, "plan": reads, "providers": reads, "show": reads,
	"apply": writes, "destroy": writes, "import": writes, "refresh": writes, "state": writes, "taint": writes, "untaint": writes,
	"init": spansAll, "workspace": spansAll,
}

// dirFlags are Terragrunt's that take a directory, which may be called "test".
var dirFlags = []string{"--working-dir", "--queue-include-dir", "--queue-exclude-dir", "--filter"}

// command is a command line, as far as recording depends on it. Arguments hold
// secrets, so only its String is ever stored or shown.
type command struct {
	program    program
	path       string
	args       []string // with those from TF_CLI_ARGS
	subcommand string   // one of subcommands, or ""
}

func parseCommand(args []string) command {
	c := command{path: args[0], args: args[1:]}
	switch name := filepath.Base(c.path); {
	case terraformName.MatchString(name):
		c.program = terraform
	case name == "terragrunt":
		c.program = terragrunt
	default:
		return command{path: c.path}
	}
	for i, arg := range c.args {
		if _, known := subcommands[arg]; known && (i == 0 || !slices.Contains(dirFlags, c.args[i-1])) {
			c.subcommand = arg
			break
		}
	}
	c.args = slices.Concat(strings.Fields(os.Getenv("TF_CLI_ARGS")+" "+os.Getenv("TF_CLI_ARGS_"+c.subcommand)), c.args)
	return c
}

func commandName(path string) string {
	name, _, _ := strings.Cut(path, " ") // A whole command line, quoted by mistake,
	name, _, _ = strings.Cut(name, "=")  // or a variable.
	return new(secret.Mask).Redact(filepath.Base(name))
}

func (c command) String() string { return strings.TrimSpace(commandName(c.path) + " " + c.subcommand) }

func (c command) effect() effect {
	if c.program != terraform && c.subcommand == "" {
		return spansAll
	}
	return subcommands[c.subcommand]
}

// flag returns the value of the last flag with this name, or "".
func (c command) flag(name string) string {
	for i, arg := range slices.Backward(c.args) {
		if given, value, joined := strings.Cut(strings.TrimLeft(arg, "-"), "="); given == name && strings.HasPrefix(arg, "-") {
			if !joined && i+1 < len(c.args) {
				return c.args[i+1]
			}
			return value
		}
	}
	return ""
}

// has reports whether a boolean flag is on.
func (c command) has(name string) (on bool) {
	for _, arg := range c.args {
		if given, value, _ := strings.Cut(strings.TrimLeft(arg, "-"), "="); given == name && strings.HasPrefix(arg, "-") {
			on, _ = strconv.ParseBool(cmp.Or(value, "true"))
		}
	}
	return on
}

// dir returns where the command works.
func (c command) dir() string {
	if c.program == terragrunt {
		return cmp.Or(c.flag("working-dir"), os.Getenv("TG_WORKING_DIR"), ".")
	}
	return cmp.Or(c.flag("chdir"), ".")
}

func (c command) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.dir(), path)
}

// stateFiles returns the states that flags name.
func (c command) stateFiles() (paths []string) {
	for _, name := range []string{"state", "state-out"} {
		if path := c.flag(name); path != "" && path != "-" && c.program == terraform {
			paths = append(paths, c.resolve(path))
		}
	}
	return paths
}

// cacheDir returns where Terragrunt was told to make its working directories, or "".
func (c command) cacheDir() string {
	if dir := cmp.Or(c.flag("download-dir"), os.Getenv("TG_DOWNLOAD_DIR")); dir != "" && c.program == terragrunt {
		return c.resolve(dir)
	}
	return ""
}

// manyUnits reports whether Terragrunt works in the directories below its own.
func (c command) manyUnits() bool {
	all, _ := strconv.ParseBool(os.Getenv("TG_ALL"))
	return c.program == terragrunt && (all || c.has("all") || c.has("a") || c.flag("filter") != "" || slices.Contains(c.args, "run-all") || slices.Contains(c.args, "stack"))
}

func (c command) destroys() bool {
	return c.subcommand == "destroy" || c.subcommand == "apply" && c.has("destroy")
}

func (c command) migrates() bool { return c.has("migrate-state") || c.has("force-copy") }

// planFile returns what would be the saved plan, if the command applies one.
func (c command) planFile() string {
	if c.subcommand != "apply" {
		return ""
	}
	return c.resolve(c.args[len(c.args)-1])
}

// tool returns the Terraform or OpenTofu that the command is, or runs.
func (c command) tool() string {
	path := c.path
	if c.program != terraform {
		preferred, other := "terraform", "tofu"
		if c.program == terragrunt {
			preferred, other = other, preferred
		}
		if _, err := exec.LookPath(preferred); err != nil {
			preferred = other
		}
		path = cmp.Or(c.flag("tf-path"), os.Getenv("TG_TF_PATH"), preferred)
	}
	if absolute, err := filepath.Abs(path); err == nil && strings.Contains(path, "/") { // It will run in another directory.
		return absolute
	}
	return path
}
