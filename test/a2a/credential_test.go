package a2a

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/testing/a2atest"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/connector/outbound"
)

const secret = "not-a-real-secret"

// startWithCredential makes clerk a remote agent at url, with a credential file that is valid for the origin credentialFor.
func startWithCredential(t *testing.T, url, credentialFor string) *servertest.Env {
	e := servertest.New(t, newRemoteOrgFiles(t, "credential: partner, url: "+url))
	directory := filepath.Join(e.DataDir, outbound.CredentialsDir)
	e.RequireNoError(os.Mkdir(directory, 0o700))
	e.RequireNoError(os.WriteFile(filepath.Join(directory, "partner"), []byte(credentialFor+" "+secret+"\n"), 0o600))
	return e
}

func getFailureMessage(e *servertest.Env) string {
	e.T.Helper()
	return e.GetDelegation("owner", e.WaitForState(requestPayment(e), schemas.Failed).ID).Reason.Message
}

// newUnreachedServer is a server that fails the test if it is called.
func newUnreachedServer(t *testing.T) *a2atest.Server {
	s := a2atest.NewServer(t, a2a.TransportProtocolJSONRPC)
	s.SetInterceptor(func(_ http.ResponseWriter, r *http.Request, _ []byte) bool {
		t.Errorf("the wrong server got %s %s", r.Method, r.URL)
		return true
	})
	return s
}

func TestCredentialIsSentAndNeverStored(t *testing.T) {
	remote := a2atest.NewServer(t, a2a.TransportProtocolJSONRPC)
	t.Setenv("DEVIR_A2A_FROM_ENV", remote.URL+" "+secret)
	remote.SetInterceptor(func(w http.ResponseWriter, r *http.Request, _ []byte) bool {
		isUnauthorized := r.Header.Get("Authorization") != "Bearer "+secret
		if isUnauthorized {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return isUnauthorized
	})
	e := startWithCredential(t, remote.URL, remote.URL)
	for _, name := range []string{"partner", "from_env"} {
		e.ApplyOrg(newRemoteOrgFiles(t, "credential: "+name+", url: "+remote.URL))
		d := requestPayment(e)
		remote.WaitForTask().SetStatus(a2a.TaskStateRejected, "I do not like "+secret)
		expect.Contains(t, e.GetDelegation("owner", e.WaitForState(d, schemas.Declined).ID).Reason.Message, "I do not like [credential]")
	}
	for _, stored := range e.ReadEvents() {
		expect.NotContains(t, string(stored.Bytes), secret)
	}
	e.ApplyOrg(newRemoteOrgFiles(t, "url: "+remote.URL))
	expect.Contains(t, getFailureMessage(e), "not started", "401")
}

func TestCredentialGoesOnlyToItsOwnHost(t *testing.T) {
	t.Parallel()
	other := newUnreachedServer(t)
	e := startWithCredential(t, other.URL, "https://agents.example.com")
	expect.Contains(t, getFailureMessage(e), "the credential partner is not for "+other.URL)
	e.ApplyOrg(newRemoteOrgFiles(t, "credential: missing, url: "+other.URL))
	expect.Contains(t, getFailureMessage(e), "$DEVIR_A2A_MISSING")
}

func TestConnectorIgnoresCardInterfaceOnOtherHost(t *testing.T) {
	t.Parallel()
	remote := a2atest.NewServer(t, a2a.TransportProtocolJSONRPC)
	remote.Card.SupportedInterfaces = []*a2a.AgentInterface{nil, a2a.NewAgentInterface(newUnreachedServer(t).URL, a2a.TransportProtocolJSONRPC)}
	expect.Contains(t, getFailureMessage(startWithCredential(t, remote.URL, remote.URL)), "calls no other host")
}

func TestConnectorFollowsNoRedirect(t *testing.T) {
	t.Parallel()
	remote, other := a2atest.NewServer(t, a2a.TransportProtocolJSONRPC), newUnreachedServer(t)
	var onlyMessages atomic.Bool
	remote.SetInterceptor(func(w http.ResponseWriter, r *http.Request, body []byte) bool {
		redirected := isSendMessage(body) || !onlyMessages.Load()
		if redirected {
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
		}
		return redirected
	})
	e := startWithCredential(t, remote.URL, remote.URL)
	expect.Contains(t, getFailureMessage(e), "follows no redirect")
	onlyMessages.Store(true)
	expect.Contains(t, waitUntilStuck(e, requestPayment(e)), "follows no redirect")
}

func TestConnectorRejectsOversizedReply(t *testing.T) {
	e, remote := startRemote(t, a2a.TransportProtocolJSONRPC)
	remote.SetInterceptor(func(w http.ResponseWriter, _ *http.Request, body []byte) bool {
		if isSendMessage(body) {
			fmt.Fprint(w, strings.Repeat(" ", 5<<20))
		}
		return isSendMessage(body)
	})
	expect.Contains(t, waitUntilStuck(e, requestPayment(e)), "over 4 MiB")
}
