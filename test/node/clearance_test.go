//go:build node

package node

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// startClearanceExample runs a copy of the example that resolves its library in this directory's node_modules.
func startClearanceExample(t *testing.T, e *servertest.Env) *program {
	directory := t.TempDir()
	modules, err := filepath.Abs("node_modules")
	e.RequireNoError(err)
	e.RequireNoError(os.Symlink(modules, filepath.Join(directory, "node_modules")))
	for _, name := range []string{"service.ts", "package.json"} {
		content, err := os.ReadFile(examplesDir + "clearance/" + name)
		e.RequireNoError(err)
		e.RequireNoError(os.WriteFile(filepath.Join(directory, name), content, 0o600))
	}
	return startProgram(t, buildNodeCommand(filepath.Join(directory, "service.ts")), "DEVIR_URL="+e.HTTPURL, "PORT=0")
}

func TestClearanceExample(t *testing.T) {
	e := startServer(t)
	service := startClearanceExample(t, e)
	serviceURL, err := url.Parse(service.readLine())
	e.RequireNoError(err)
	// Devir calls the service through a proxy, which records the clearance and the body, which has the defaults of the policy.
	clearances, bodies, proxy := make(chan string, 1), make(chan string, 1), httputil.NewSingleHostReverseProxy(serviceURL)
	recorder := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		clearances <- r.Header.Get("Devir-Clearance")
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(recorder.Close)
	e.ApplyOrg(servertest.EditOrgFile(t, servertest.LoadExampleOrg(t, "hiring"), "org.yaml", "  HR_assistant:\n", "  HR_assistant:\n    http: {url: "+recorder.URL+"}\n"))

	d := e.Delegate(requester, worker, "open_position", `{"count":5}`)
	approveFirst(e)
	e.WaitForState(d, schemas.Completed)
	expect.Equal(t, "the service's output", service.readLine(), `opened 5 for recruitment_scheduler, approved by ["hr_manager"]`)
	clearance, body := <-clearances, <-bodies
	for _, c := range []struct{ name, clearance, path, body, expected string }{
		{"no clearance", "", "/open_position", body, "403"},
		{"another body", clearance, "/open_position", strings.Replace(body, "5", "50", 1), "for another request"},
		{"another path", clearance, "/query_salary", body, "for another request"},
		{"another signature", clearance[:len(clearance)-8] + "AAAAAAAA", "/open_position", body, "signature"},
		{"the same request", clearance, "/open_position", body, `["JOB-1",`},
	} {
		t.Run(c.name, func(t *testing.T) {
			req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, serviceURL.String()+c.path, strings.NewReader(c.body))
			expect.NoError(t, err)
			req.Header.Set("Devir-Clearance", c.clearance)
			resp, err := http.DefaultClient.Do(req)
			expect.NoError(t, err)
			defer resp.Body.Close()
			reply, err := io.ReadAll(resp.Body)
			expect.NoError(t, err)
			expect.Contains(t, resp.Status+" "+string(reply), c.expected)
		})
	}
}
