// Command agent asks HR_assistant for five positions, with only an ordinary NATS client.
//
//	DEVIR_TOKEN=$(devir token issue recruitment_scheduler --data DIR) go run ./examples/agent
package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	token := os.Getenv("DEVIR_TOKEN")
	callerID, _, _ := strings.Cut(token, ".")
	nc, err := nats.Connect(os.Getenv("DEVIR_URL"), nats.Token(token), nats.CustomInboxPrefix("_INBOX_"+callerID))
	if err != nil {
		return err
	}
	defer nc.Close()

	// The id is the idempotency key: after a timeout, send the same bytes again.
	event := fmt.Sprintf(`{
		"specversion": "1.0", "id": %q, "source": %q, "type": "devir.delegation.request.v1",
		"data": {"to": "HR_assistant", "skill": "open_position", "input": {"count": 5}}
	}`, rand.Text(), callerID)
	msg, err := nc.Request("delegation.request."+callerID, []byte(event), 10*time.Second)
	if err != nil {
		return err
	}

	var reply struct {
		ID, State string
		Error     *struct{ Code, Message string }
	}
	if err := json.Unmarshal(msg.Data, &reply); err != nil {
		return err
	}
	if reply.Error != nil {
		return fmt.Errorf("%s: %s", reply.Error.Code, reply.Error.Message)
	}
	fmt.Println(reply.ID, reply.State)
	return nil
}
