package main

import (
	"context"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/examples"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/schemas"
)

// scriptServe is `serve [DIR]`. It runs that organisation, or hiring, until the script ends, and sets $DEVIR_URL and $DATA.
func scriptServe(ts *testscript.TestScript, _ bool, args []string) {
	config := app.Config{DataDir: ts.MkAbs("data"), Org: examples.LoadOrg("hiring"), NATSListen: "127.0.0.1:0"}
	if len(args) > 0 {
		var err error
		config.Org, err = policy.ReadDir(ts.MkAbs(args[0]))
		ts.Check(err)
	}
	server, err := app.StartAll(context.Background(), config)
	ts.Check(err)
	ts.Defer(func() { _ = server.Close() })
	ts.Setenv("DEVIR_URL", server.URL())
	ts.Setenv("DATA", config.DataDir)
}

// scriptAs is `as ID`, which sets $DEVIR_TOKEN.
func scriptAs(ts *testscript.TestScript, _ bool, args []string) {
	remembered := "TOKEN_" + args[0]
	if ts.Getenv(remembered) == "" {
		ts.Check(ts.Exec("devir", "token", "issue", args[0], "--data", ts.Getenv("DATA")))
		ts.Setenv(remembered, strings.TrimSpace(ts.ReadFile("stdout")))
	}
	ts.Setenv("DEVIR_TOKEN", ts.Getenv(remembered))
}

// scriptSubmitLate is `submit-late RESULT`, which takes a job and hands in RESULT only after the job has counted as lost.
func scriptSubmitLate(ts *testscript.TestScript, _ bool, args []string) {
	c, err := client.Connect(client.Config{URL: ts.Getenv("DEVIR_URL"), Token: ts.Getenv("DEVIR_TOKEN")})
	ts.Check(err)
	defer c.Close()
	job, err := c.Take(context.Background(), schemas.Take{Wait: schemas.Duration(time.Minute)})
	ts.Check(err)
	scriptWaitUntil(ts, false, []string{`^\w+  stuck`, "devir", "show", job.ID})
	_, err = c.Complete(context.Background(), job, []byte(args[0]))
	ts.Check(err)
}

// scriptCapture is `capture NAME REGEXP`, which sets $NAME to the first group matched in stdout.
func scriptCapture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %#q in stdout", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// scriptWaitUntil is `wait-until REGEXP COMMAND...`, which repeats the command until its stdout matches.
func scriptWaitUntil(ts *testscript.TestScript, _ bool, args []string) {
	expected := regexp.MustCompile(args[0])
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if ts.Exec(args[1], args[2:]...) == nil && expected.MatchString(ts.ReadFile("stdout")) {
			return
		}
	}
	ts.Fatalf("stdout never matched %#q", args[0])
}

// scriptSubstitute is `substitute FILE OLD NEW`.
func scriptSubstitute(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s does not hold %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(text, args[1], args[2])), 0o600))
}
