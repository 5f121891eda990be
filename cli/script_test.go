package cli_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"github.com/tfblackbox/tfblackbox/cli"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tfblackbox": func() { os.Exit(cli.Main()) }})
}

func TestScripts(t *testing.T) {
	fixtures, err := filepath.Abs("../internal/tfstate/testdata")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "FIXTURES="+fixtures, "HOME="+filepath.Join(env.WorkDir, ".home"), "TZ=UTC",
				"TFBLACKBOX_CONFIG="+os.DevNull, "AWS_EC2_METADATA_DISABLED=true", "GORACE=atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"state": writeState, "exits": exits, "json": checkJSON, "setjson": setJSON, "utf16": toUTF16, "mode": checkMode, "flip": flipByte,
		},
	})
}

// state FILE LINEAGE SERIAL OBJECT... writes a state in statetest's notation.
func writeState(ts *testscript.TestScript, _ bool, args []string) {
	serial, err := strconv.Atoi(args[2])
	ts.Check(err)
	ts.Check(os.MkdirAll(filepath.Dir(ts.MkAbs(args[0])), 0o750))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), statetest.JSON(args[1], serial, args[3:]...), 0o600))
}

// exits CODE ARG... runs tfblackbox and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec("tfblackbox", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func query(ts *testscript.TestScript, path string) gjson.Result {
	stdout := ts.ReadFile("stdout")
	if !gjson.Valid(stdout) {
		ts.Fatalf("stdout is not JSON")
	}
	return gjson.Get(stdout, path+"|@ugly")
}

// json PATH WANT compares a gjson query of stdout.
func checkJSON(ts *testscript.TestScript, _ bool, args []string) {
	if got := query(ts, args[0]); got.Raw != args[1] {
		ts.Fatalf("%s is %s, want %s", args[0], got.Raw, args[1])
	}
}

// setjson VARIABLE PATH sets a variable from stdout.
func setJSON(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], query(ts, args[1]).String())
}

// utf16 FROM TO saves a file as PowerShell would.
func toUTF16(ts *testscript.TestScript, _ bool, args []string) {
	text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(ts.ReadFile(args[0]))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(text), 0o600))
}

// mode FILE OCTAL checks a file's permissions.
func checkMode(ts *testscript.TestScript, _ bool, args []string) {
	info, err := os.Stat(ts.MkAbs(args[0]))
	ts.Check(err)
	if got := strconv.FormatUint(uint64(info.Mode().Perm()), 8); got != args[1] {
		ts.Fatalf("mode %s, want %s", got, args[1])
	}
}

// flip FILE OFFSET damages one byte.
func flipByte(ts *testscript.TestScript, _ bool, args []string) {
	offset, err := strconv.Atoi(args[1])
	ts.Check(err)
	data := []byte(ts.ReadFile(args[0]))
	data[offset] ^= 0xff
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), data, 0o600))
}
