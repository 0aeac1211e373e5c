// Command approver shows a person each of their open asks and sends their
// answer, with only an ordinary NATS client.
//
//	DEVIR_TOKEN=$(devir token issue hr_manager --data DIR) go run ./examples/approver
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

	var asks []struct {
		ID, Question string
		Input        json.RawMessage
	}
	if err := sendRequest(nc, "approval.list."+callerID, `{}`, &asks); err != nil {
		return err
	}
	for _, ask := range asks {
		fmt.Printf("%s\n%s\napprove or reject? ", ask.Question, ask.Input)
		var decision string
		if _, err := fmt.Scan(&decision); err != nil {
			return err
		}
		event := fmt.Sprintf(`{
			"specversion": "1.0", "id": %q, "source": %q, "type": "devir.approval.reply.v1",
			"data": {"ask": %q, "decision": %q}
		}`, rand.Text(), callerID, ask.ID, decision)
		var delegation struct{ ID, State string }
		if err := sendRequest(nc, "approval.reply."+callerID, event, &delegation); err != nil {
			return err
		}
		fmt.Println(delegation.ID, delegation.State)
	}
	return nil
}

func sendRequest(nc *nats.Conn, subject, body string, reply any) error {
	msg, err := nc.Request(subject, []byte(body), 10*time.Second)
	if err != nil {
		return err
	}
	var failure struct {
		Error *struct{ Code, Message string }
	}
	if json.Unmarshal(msg.Data, &failure) == nil && failure.Error != nil {
		return fmt.Errorf("%s: %s", failure.Error.Code, failure.Error.Message)
	}
	return json.Unmarshal(msg.Data, reply)
}
