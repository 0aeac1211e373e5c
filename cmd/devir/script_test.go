package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"devir": main}) }

// TestScripts runs testdata/*.txtar. A script finds the example organisations in $ORGS.
func TestScripts(t *testing.T) {
	orgs, err := filepath.Abs("../../examples/orgs")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("ORGS", orgs)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": scriptExits, "serve": scriptServe, "as": scriptAs,
			"capture": scriptCapture, "wait-until": scriptWaitUntil, "substitute": scriptSubstitute, "submit-late": scriptSubmitLate,
		},
	})
}

// scriptExits is `exits STATUS COMMAND...`, which tells a failure from wrong usage.
func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, expected %s", status, args[0])
	}
}
