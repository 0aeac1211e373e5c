package notifications

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/emersion/go-smtp"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/services/notifier"
)

func loadChannel(t *testing.T, entry string) *notifier.Channel {
	t.Helper()
	data := t.TempDir()
	writeConfig(t, data, entry)
	channels, err := notifier.LoadChannels(data)
	expect.NoError(t, err)
	return channels[0]
}

func getSendTestError(t *testing.T, channel *notifier.Channel) string {
	t.Helper()
	err := channel.SendTest(t.Context(), "hr@example.com")
	if err == nil {
		t.Fatal("the test message was sent, expected an error")
	}
	return err.Error()
}

// startTokenEndpoint issues token-1, token-2 and so on to requests that have the expected form values.
func startTokenEndpoint(t *testing.T, expected map[string]string) (url string, issuedCount *atomic.Int32) {
	issuedCount = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		for name, value := range expected {
			if r.PostFormValue(name) != value {
				w.WriteHeader(http.StatusUnauthorized)
				fmt.Fprintf(w, `{"error":"invalid_client","error_description":"AADSTS7000215: Invalid %s %s"}`, name, r.PostFormValue(name))
				return
			}
		}
		fmt.Fprintf(w, `{"token_type":"Bearer","expires_in":3599,"access_token":"token-%d"}`, issuedCount.Add(1))
	}))
	t.Cleanup(server.Close)
	return server.URL, issuedCount
}

func formatOAuthChannel(server *mailServer, tokenURL, keys string) string {
	return fmt.Sprintf(`mail: {type: email, server: %q, from: devir@example.com, username: devir@example.com, ca_file: %q, oauth: {token_url: %q, client_id: app, %s}}`,
		server.address, server.caFile, tokenURL, keys)
}

func TestXOAUTH2CachesTokenUntilRefused(t *testing.T) {
	t.Parallel()
	const scope = "https://outlook.office365.com/.default"
	server := newMailServer(t, "starttls")
	server.accessToken.Store(new("token-1"))
	tokenURL, issuedCount := startTokenEndpoint(t, map[string]string{
		"grant_type": "client_credentials", "client_id": "app", "client_secret": secrets["password"], "scope": scope,
	})
	channel := loadChannel(t, formatOAuthChannel(server, tokenURL, `client_secret: {file: password}, scope: "`+scope+`"`))
	for range 2 {
		expect.NoError(t, channel.SendTest(t.Context(), "hr@example.com"))
	}
	expect.Equal(t, "the token count", issuedCount.Load(), 1)

	server.accessToken.Store(new("token-2"))
	refusal := getSendTestError(t, channel)
	expect.Contains(t, refusal, "Authentication unsuccessful")
	expect.NotContains(t, refusal, "token-1")
	expect.NoError(t, channel.SendTest(t.Context(), "hr@example.com"))
	expect.Equal(t, "the message count", len(server.listAll()), 3)

	refusal = getSendTestError(t, loadChannel(t, formatOAuthChannel(server, tokenURL, `client_secret: {file: bot}, scope: "`+scope+`"`)))
	expect.Contains(t, refusal, "invalid_client", "AADSTS7000215")
	expect.NotContains(t, refusal, secrets["bot"])
}

func TestXOAUTH2UsesRefreshToken(t *testing.T) {
	t.Parallel()
	server := newMailServer(t, "starttls")
	server.accessToken.Store(new("token-1"))
	tokenURL, _ := startTokenEndpoint(t, map[string]string{"grant_type": "refresh_token", "refresh_token": secrets["app"], "client_secret": secrets["password"]})
	channel := loadChannel(t, formatOAuthChannel(server, tokenURL, "client_secret: {file: password}, refresh_token: {file: app}"))
	expect.NoError(t, channel.SendTest(t.Context(), "hr@example.com"))
}

func TestEmailShowsDataReplyOnlyForTestMessage(t *testing.T) {
	t.Parallel()
	server := newMailServer(t, "starttls")
	server.onData.Store(new(func() error {
		return &smtp.SMTPError{Code: 554, EnhancedCode: smtp.EnhancedCode{5, 2, 252}, Message: "SendAsDenied; not allowed to send as devir@example.com"}
	}))
	expect.Contains(t, getSendTestError(t, loadChannel(t, server.formatChannel("send: asks"))), "554", "SendAsDenied; not allowed to send as devir@example.com")

	s := startServer(t, newHiringOrg(t), server.formatChannel("send: asks"))
	s.requestApproval(`"Engineer"`)
	cause := s.waitForFault("mail").Cause
	expect.Contains(t, cause, "554 5.2.252", "--try")
	expect.NotContains(t, cause, "SendAsDenied")
}

func TestEmailUsesAtMostThreeConnections(t *testing.T) {
	t.Parallel()
	const recipientCount = 8
	var people, approvers []string
	for i := range recipientCount {
		people = append(people, fmt.Sprintf("  approver%d: {email: approver%[1]d@example.com, responsible_id: coo}\n", i))
		approvers = append(approvers, fmt.Sprint("approver", i))
	}
	files := servertest.EditOrgFile(t, newHiringOrg(t), "org.yaml", "people:\n", "people:\n"+strings.Join(people, ""))
	files = servertest.EditOrgFile(t, files, assistantPolicy, "| approve: hr_manager |\n| Postings", "| approve: "+strings.Join(approvers, " or ")+" |\n| Postings",
		"| open_position | `count: 5` | approve: hr_manager |\n", "")

	server := newMailServer(t, "none")
	var blockedCount atomic.Int32
	release := make(chan struct{})
	server.onData.Store(new(func() error {
		blockedCount.Add(1)
		<-release
		return nil
	}))
	s := startServer(t, files, server.formatChannel("tls: none, send: asks"))
	s.requestPositions(5, `"Engineer"`)
	servertest.WaitUntil(t, "three messages are in progress", func() bool { return blockedCount.Load() >= 3 })
	// One event queues all recipients, so every attempt that the limit allows started together with these three.
	s.GetDelegation(scheduler, s.requestDenied().ID)
	loginCount := server.loginCount.Load()
	close(release)
	expect.Equal(t, "the connection count", loginCount, 3)
	s.waitUntilDrained("mail", recipientCount)
}
