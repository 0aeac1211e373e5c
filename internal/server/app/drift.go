package app

import (
	"encoding/json/v2"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/schemas"
)

// driftSubject carries each drift report to every gateway, since any of them may be asked for the status.
const driftSubject = "devir.gateway.drift"

func (a *App) publishDrift(drift schemas.AgentDrift) {
	data, err := schemas.Marshal(drift)
	if err == nil {
		_ = a.conn.Publish(driftSubject, data) // The worker repeats its report.
	}
}

// subscribeDrift lasts as long as a.conn.
func (a *App) subscribeDrift() error {
	_, err := a.conn.Subscribe(driftSubject, func(message *nats.Msg) {
		var drift schemas.AgentDrift
		if json.Unmarshal(message.Data, &drift) == nil {
			a.gatewayServer.RecordDrift(drift)
		}
	})
	return err
}
