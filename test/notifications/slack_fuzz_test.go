package notifications

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func formatPress(envelopeID, account, action, ask string) []byte {
	return fmt.Appendf(nil, `{"type":"interactive","envelope_id":%q,"payload":{"type":"block_actions","user":{"id":%q},"channel":{"id":"D1"},`+
		`"actions":[{"type":"button","block_id":"b","action_id":%q,"value":%q,"action_ts":"1"}]}}`, envelopeID, account, action, ask)
}

// FuzzSlackInput sends a running server one Socket Mode frame, and answers its user look-ups with arbitrary bytes.
// The approver's account id is random, so no input may answer the ask. None may cause a panic or stop the listener.
func FuzzSlackInput(f *testing.F) {
	slack := newFakeSlack(f)
	s := startServer(f, newHiringOrg(f), slack.formatChannel("send: reminders, users: {hr_manager: U"+rand.Text()+"}"))
	d, ask := s.requestApproval(`"Engineer"`)
	requester := s.ClientFor(scheduler)

	user := []byte(`{"ok":true,"user":{"id":"UTALENT","team_id":"T1","is_email_confirmed":true,"profile":{"email":"talent@example.com"}}}`)
	for _, response := range []string{
		string(user), `{"ok":true}`, `{"ok":true,"user":null}`, `{"ok":false,"error":"\u202e","errors":[null,1,{}]}`, `null`, `<html>`,
		`{"ok":true,"user":{"id":"U1","team_id":"E1","updated":"x","enterprise_user":{"teams":null},"profile":{"email":"hr@example.com","fields":[]}}}`,
	} {
		f.Add(formatPress("1", "UTALENT", approveAction, ask.ID), []byte(response))
	}
	for _, frame := range []string{
		string(formatPress("", "", "answer:", "")), string(formatPress("1", "UTALENT", "answer:redirect", "-\x00*>")),
		``, `null`, `[`, `{"type":"hello"}`, `{"type":"disconnect"}`, `{"type":"interactive"}`, `{"type":"interactive","payload":null}`,
		`{"type":"interactive","payload":{"type":"block_actions","actions":[null,{"block_id":""}],"state":{"values":{"a":null}}}}`,
		`{"type":"interactive","payload":{"message":{"blocks":[null,{"type":"section","accessory":{}},{"type":"actions","elements":[null]},` +
			`{"type":"context","elements":[{}]},{"type":"input","element":null},{"type":"rich_text","elements":[{"type":"rich_text_list","elements":[null]}]}]}}}`,
		`{"type":"events_api","payload":{"type":"event_callback"}}`, `{"type":"events_api","payload":{"type":"event_callback","event":{"type":"message","message":null}}}`,
		`{"type":"slash_commands","payload":{"is_enterprise_install":[]}}`,
	} {
		f.Add([]byte(frame), user)
	}

	f.Fuzz(func(t *testing.T, frame, userResponse []byte) {
		slack.userResponse.Store(&userResponse)
		// A press follows the frame. Its refusal shows that the listener still works, on this connection or the next.
		probe := "UPROBE" + rand.Text()
		frames := [][]byte{frame, formatPress(probe, probe, approveAction, ask.ID)}
		var used *websocket.Conn
		servertest.WaitUntil(t, "the probe is refused", func() bool {
			if conn := slack.socket.Load(); conn != nil && conn != used {
				for _, data := range frames {
					_ = conn.WriteMessage(websocket.TextMessage, data) // After an error, the next connection gets the probe.
				}
				used, frames = conn, frames[len(frames)-1:]
			}
			return slices.ContainsFunc(slack.listAll(), func(call slackCall) bool { return call.form.Get("user") == probe })
		})
		current, err := requester.GetDelegation(t.Context(), d.ID)
		expect.NoError(t, err)
		expect.Equal(t, "the state", current.State, schemas.AwaitingApproval)
		expect.Contains(t, readMetrics(t, s.HTTPURL), `devir_panics_total{component="notifier"} 0`)
	})
}

func readMetrics(t *testing.T, serverURL string) string {
	t.Helper()
	response, err := http.Get(serverURL + "/metrics")
	expect.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	expect.NoError(t, err)
	return string(body)
}
