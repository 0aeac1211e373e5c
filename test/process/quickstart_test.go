package process

import (
	"encoding/json/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestReadmeQuickstartCompletesADelegation(t *testing.T) {
	t.Parallel()
	dir, address := t.TempDir(), proctest.FindFreeAddress(t)
	var printed struct {
		Next []string `json:"next"`
	}
	readme, err := os.ReadFile("../../README.md")
	if err == nil {
		err = json.Unmarshal([]byte(proctest.RunDevir(t, 0, "init", filepath.Join(dir, "my-org"), "--json")), &printed)
	}
	if err != nil || len(printed.Next) != 4 {
		t.Fatal(err, printed)
	}
	expect.Contains(t, string(readme), "devir init my-org\n"+strings.ReplaceAll(strings.Join(printed.Next, "\n"), dir+string(filepath.Separator), ""))

	// The server and the worker, which the README puts in the background, are the test's to stop.
	proctest.StartAndWaitReady(t, proctest.Devir, append(strings.Fields(strings.TrimSuffix(printed.Next[0], "&"))[1:],
		"--nats-listen", address, "--http-listen", "127.0.0.1:0")...)
	shell := func(line string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", strings.Replace(strings.TrimSuffix(line, "&"), ") devir", ") exec devir", 1))
		cmd.Env = append(os.Environ(), "PATH="+proctest.BinDir+string(filepath.ListSeparator)+os.Getenv("PATH"), "DEVIR_URL=nats://"+address)
		return cmd
	}
	e, worker := servertest.Attach(t, filepath.Join(dir, "my-org-data")), shell(printed.Next[1])
	e.RequireNoError(worker.Start())
	t.Cleanup(func() { _ = worker.Wait() }) // It is killed when the test ends.
	for i, expected := range []string{"awaiting_approval", "purchaser"} {
		out, err := shell(printed.Next[2+i]).CombinedOutput()
		expect.Contains(t, string(out), expected)
		e.RequireNoError(err)
	}
	d := e.WaitForState(e.GetDelegation("assistant", schemas.CommandID("assistant", "first")), schemas.Completed)
	expect.Contains(t, string(d.Result), "R-1")
}
