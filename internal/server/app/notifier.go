package app

import (
	"encoding/json/v2"
	"errors"
	"io/fs"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/notifier"
)

const (
	notifierLeaseName = "notifier"
	// channelsSubject is where the gateway that holds the notifier's lease replies with the status of its channels.
	channelsSubject = "devir.notifier.channels"
	channelsTimeout = time.Second
)

// createNotifier sets a.notifier if the data directory has a channels file.
func (a *App) createNotifier() error {
	channels, err := notifier.LoadChannels(a.dir.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	lease := a.newLease(notifierLeaseName)
	lease.Handlers[channelsSubject] = a.handleChannelsRequest
	a.notifier = &notifier.Notifier{Gateway: a.gatewayServer, Channels: channels, Conn: a.conn, Replicas: a.getReplicaCount(), Lease: lease, Logger: a.Logger}
	return nil
}

func (a *App) handleChannelsRequest(request *nats.Msg) {
	data, err := schemas.Marshal(a.notifier.ListChannels())
	if err == nil {
		_ = request.Respond(data) // Without a reply, the requester reports its own view.
	}
}

// listChannels returns the channels' status from the lease holder, or the local status if none replies.
func (a *App) listChannels() (channels []schemas.ChannelStatus) {
	if !a.isSingleWriter() {
		reply, err := a.conn.Request(channelsSubject, nil, channelsTimeout)
		if err == nil && json.Unmarshal(reply.Data, &channels) == nil {
			return channels
		}
	}
	return a.notifier.ListChannels()
}
