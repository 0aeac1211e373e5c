package notifications

import (
	"crypto/rand"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/devir-dev/devir/internal/testing/servertest"
)

type slackMember struct {
	team, email string
	confirmed   bool
	// extra holds further members of the user object, each followed by a comma.
	extra string
}

// slackMembers are the accounts that Slack knows. The app is in workspace T1 of the Enterprise Grid organisation E1.
var slackMembers = map[string]slackMember{
	"UHR": {"T1", "hr@example.com", true, ""}, "UTALENT": {"T1", "talent@example.com", true, ""}, "UNOBODY": {"T1", "nobody@example.com", true, ""},
	"ULISTED": {"T1", "", false, ""},
	// These have the approver's address, but do not own it.
	"UUNCONFIRMED": {"T1", "hr@example.com", false, ""}, "UOUTSIDER": {"T2", "hr@example.com", true, ""},

	"USSO":       {"T1", "sso@example.com", false, ""},
	"UGRID":      {"T3", "grid@example.com", false, `"enterprise_user":{"id":"WGRID","enterprise_id":"E1","teams":["T3","T1"]},`},
	"WORGWIDE":   {"E1", "orgwide@example.com", true, ""},
	"UOTHERGRID": {"T4", "othergrid@example.com", true, `"enterprise_user":{"id":"WOTHERGRID","enterprise_id":"E2","teams":["T4"]},`},
	"UGUEST":     {"T1", "guest@example.com", false, `"is_restricted":true,`},
	"UINVITED":   {"T1", "invited@example.com", false, `"is_invited_user":true,`},
	"UDELETED":   {"T1", "deleted@example.com", true, `"deleted":true,`},
}

// slackCall is a Web API call that posted or updated a message.
type slackCall struct {
	method, timestamp string
	form              url.Values
	blocks            []block
	receivedAt        time.Time
}

type block struct {
	Type     string     `json:"type"`
	Text     *blockText `json:"text"`
	Elements []struct {
		Action string `json:"action_id"`
		Value  string `json:"value"`
		URL    string `json:"url"`
	} `json:"elements"`
}

type blockText struct {
	Text string `json:"text"`
}

// joinText returns the text of all section blocks.
func (c slackCall) joinText() (all string) {
	for _, b := range c.blocks {
		if b.Text != nil {
			all += b.Text.Text + "\n"
		}
	}
	return all
}

// listButtons returns the value or URL of each button, by action id.
func (c slackCall) listButtons() map[string]string {
	found := map[string]string{}
	for _, b := range c.blocks {
		for _, e := range b.Elements {
			if b.Type == "actions" {
				found[e.Action] = e.Value + e.URL
			}
		}
	}
	return found
}

// fakeSlack implements the parts of the Web API and Socket Mode that Devir uses, and enforces Slack's limits on blocks.
type fakeSlack struct {
	recorder[slackCall]
	t      testing.TB
	url    string
	socket atomic.Pointer[websocket.Conn]
	acks   recorder[string]
	// rateLimitNext makes the next message fail with 429 and Retry-After. limitedAt records when.
	rateLimitNext atomic.Bool
	limitedAt     atomic.Pointer[time.Time]
	// userResponse, if set, is the body of every response about a user.
	userResponse atomic.Pointer[[]byte]
}

func newFakeSlack(t testing.TB) *fakeSlack {
	s, mux := &fakeSlack{t: t}, http.NewServeMux()
	mux.HandleFunc("/api/{method}", s.serveAPI)
	mux.HandleFunc("/socket", s.serveSocket)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *fakeSlack) formatChannel(extraKeys string) string {
	return fmt.Sprintf(`slack: {type: slack, api_url: %q, bot_token: {file: bot}, app_token: {file: app}, %s}`, s.url+"/api", extraKeys)
}

func (s *fakeSlack) serveAPI(w http.ResponseWriter, r *http.Request) {
	method, token := r.PathValue("method"), secrets["bot"]
	if method == "apps.connections.open" {
		token = secrets["app"]
	}
	w.Header().Set("Content-Type", "application/json")
	if r.FormValue("token") != token && r.Header.Get("Authorization") != "Bearer "+token {
		fmt.Fprint(w, `{"ok":false,"error":"invalid_auth"}`)
		return
	}
	switch method {
	case "auth.test":
		fmt.Fprint(w, `{"ok":true,"team_id":"T1","enterprise_id":"E1"}`)
	case "apps.connections.open":
		fmt.Fprintf(w, `{"ok":true,"url":"ws://%s/socket"}`, r.Host)
	case "users.info", "users.lookupByEmail":
		if response := s.userResponse.Load(); response != nil {
			_, _ = w.Write(*response)
			return
		}
		for id, m := range slackMembers {
			ownsAddress := m.email != "" && (m.email != "hr@example.com" || id == "UHR")
			if id == r.FormValue("user") || ownsAddress && m.email == r.FormValue("email") {
				fmt.Fprintf(w, `{"ok":true,"user":{%s"id":%q,"team_id":%q,"is_email_confirmed":%t,"profile":{"email":%q}}}`, m.extra, id, m.team, m.confirmed, m.email)
				return
			}
		}
		fmt.Fprint(w, `{"ok":false,"error":"users_not_found"}`)
	case "chat.postMessage", "chat.update", "chat.postEphemeral":
		s.serveChat(w, slackCall{method: method, timestamp: r.FormValue("ts"), form: r.Form, receivedAt: time.Now()})
	default:
		s.t.Errorf("unexpected Slack API method %s", method)
	}
}

func (s *fakeSlack) serveChat(w http.ResponseWriter, call slackCall) {
	if s.rateLimitNext.CompareAndSwap(true, false) {
		s.limitedAt.Store(&call.receivedAt)
		w.Header().Set("Retry-After", "2")
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	if blocks := call.form.Get("blocks"); blocks != "" {
		if err := json.Unmarshal([]byte(blocks), &call.blocks); err != nil || len(call.blocks) > 50 {
			s.t.Errorf("%d blocks: %v", len(call.blocks), err)
		}
	}
	for _, b := range call.blocks {
		if b.Text != nil && (b.Text.Text == "" || len([]rune(b.Text.Text)) > 3000) {
			s.t.Errorf("a section has %d bytes", len(b.Text.Text))
		}
	}
	if call.timestamp == "" {
		call.timestamp = rand.Text()
	}
	s.addItem(call)
	fmt.Fprintf(w, `{"ok":true,"channel":"D%s","ts":%q}`, strings.TrimPrefix(call.form.Get("channel"), "D"), call.timestamp)
}

func (s *fakeSlack) serveSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	err = conn.WriteMessage(websocket.TextMessage, []byte(`{"type":"hello"}`))
	s.socket.Store(conn)
	defer s.socket.CompareAndSwap(conn, nil)
	for err == nil {
		var ack struct {
			ID string `json:"envelope_id"`
		}
		err = conn.ReadJSON(&ack)
		if err == nil {
			s.acks.addItem(ack.ID)
		}
	}
}

func (s *fakeSlack) waitForConnection() (conn *websocket.Conn) {
	s.t.Helper()
	servertest.WaitUntil(s.t, "Devir connects", func() bool { conn = s.socket.Load(); return conn != nil })
	return conn
}

// pressButton presses a button of a message as a member, and waits for the acknowledgement.
func (s *fakeSlack) pressButton(message slackCall, action, member string) {
	s.t.Helper()
	id := rand.Text()
	envelope := fmt.Sprintf(`{"type":"interactive","envelope_id":%q,"payload":{"type":"block_actions","team":{"id":"T1"},"user":{"id":%q},
		"channel":{"id":"D%s"},"actions":[{"type":"button","block_id":"b","action_id":%q,"value":%q,"action_ts":%[1]q}]}}`,
		id, member, message.form.Get("channel"), action, message.listButtons()[action])
	if err := s.waitForConnection().WriteMessage(websocket.TextMessage, []byte(envelope)); err != nil {
		s.t.Fatal(err)
	}
	s.acks.waitForMatch(s.t, "the press is acknowledged", func(ack string) bool { return ack == id })
}

// waitForMessage waits for the message that links to an ask.
func (s *fakeSlack) waitForMessage(ask string) slackCall {
	s.t.Helper()
	return s.waitForMatch(s.t, "Slack shows "+ask, func(c slackCall) bool { return strings.HasSuffix(c.listButtons()["open"], "/asks/"+ask) })
}

func (s *fakeSlack) waitForUpdate(message slackCall) slackCall {
	s.t.Helper()
	return s.waitForMatch(s.t, "the message is updated", func(c slackCall) bool {
		return c.method == "chat.update" && c.timestamp == message.timestamp && c.form.Get("channel") == "D"+message.form.Get("channel")
	})
}

// waitForRefusal waits for an ephemeral message to member, and returns its text.
func (s *fakeSlack) waitForRefusal(member string) string {
	s.t.Helper()
	return s.waitForMatch(s.t, member+" is refused", func(c slackCall) bool { return c.method == "chat.postEphemeral" && c.form.Get("user") == member }).form.Get("text")
}
