package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/schemas"
)

// switchServerDelay is how long calls may find no gateway before the client reconnects to another NATS server.
const switchServerDelay = time.Second

// connectTimeout bounds the handshake with a NATS server, which includes the gateway's check of the token.
// failoverConnectTimeout replaces it if Config.URL lists several servers, since a frozen one delays the next by that long.
const (
	connectTimeout         = 10 * time.Second
	failoverConnectTimeout = 5 * time.Second
)

// natsTransport is the Transport for NATS URLs.
type natsTransport struct {
	conn     *nats.Conn
	id       string
	lifetime *lifetime
	// deniedSubjects holds the subjects on which the server has refused a publish.
	deniedSubjects sync.Map
	// switchServerAt is when switchServerIfDue reconnects. It is nil while gateways respond.
	switchServerAt atomic.Pointer[time.Time]
}

func (c *Client) dialNATS() error {
	t := &natsTransport{id: c.id, lifetime: c.lifetime}
	timeout := connectTimeout
	if strings.Contains(c.config.URL, ",") {
		timeout = failoverConnectTimeout
	}
	// These pings detect a frozen or partitioned server within seconds.
	options := []nats.Option{nats.Name("devir " + c.id), nats.Timeout(timeout), nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(3)}
	if c.config.CA != "" {
		options = append(options, nats.RootCAs(c.config.CA))
	}
	options = slices.Concat(options, c.config.NATS, t.buildOptions(c.config.Token))
	var err error
	policy := retry.Policy{Interval: 10 * time.Millisecond, Timeout: failoverConnectTimeout, IsRetryable: isTokenCheckPending}
	t.conn, err = retry.DoValue(context.Background(), policy, func() (*nats.Conn, error) { return nats.Connect(c.config.URL, options...) })
	c.transport = t
	if errors.Is(err, nats.ErrAuthorization) || isTokenCheckPending(err) {
		return c.newUnauthenticatedError()
	}
	if err == nil {
		_, err = t.conn.Subscribe(schemas.ResendSubject(c.id), func(*nats.Msg) { t.lifetime.connection.Interrupt() })
	}
	return err
}

// isTokenCheckPending reports whether a handshake failed because no gateway had checked the token before the server's first PING.
// An external server sends that after 2 s, which its configuration cannot change. nats.go has no sentinel for this error.
func isTokenCheckPending(err error) bool {
	return err != nil && strings.Contains(err.Error(), "expected 'PONG', got 'PING'")
}

func (t *natsTransport) buildOptions(token string) []nats.Option {
	return []nats.Option{
		nats.Token(token), nats.CustomInboxPrefix(schemas.InboxPrefix(t.id)),
		// While the gateway is down, the server rejects valid tokens too.
		nats.IgnoreAuthErrorAbort(),
		nats.MaxReconnects(-1),
		nats.CustomReconnectDelay(computeRetryDelay),
		// A command that has timed out must not be sent from the reconnect buffer later.
		nats.ReconnectBufSize(-1),
		// On its own, nats.go lets calls time out after a disconnect or a permissions violation.
		nats.DisconnectErrHandler(func(*nats.Conn, error) { t.lifetime.connection.Interrupt() }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { t.recordPermissionViolation(err) }),
		nats.ClosedHandler(func(*nats.Conn) { t.lifetime.cancel() }),
	}
}

func (t *natsTransport) recordPermissionViolation(err error) {
	_, rest, publish := strings.Cut(err.Error(), `Publish to "`)
	if publish && errors.Is(err, nats.ErrPermissionViolation) {
		subject, _, _ := strings.Cut(rest, `"`)
		t.deniedSubjects.Store(subject, true)
		t.lifetime.connection.Interrupt()
	}
}

func (t *natsTransport) Send(ctx context.Context, m Message) ([]byte, error) {
	if m.Key == "" {
		return t.sendRequest(ctx, m.Verb.Subject(t.id), m.Data)
	}
	envelope, err := schemas.Marshal(schemas.Envelope[struct{}]{
		SpecVersion: schemas.SpecVersion, ID: m.Key, Source: t.id, Type: m.Verb.Type(), Traceparent: m.Traceparent,
	})
	if err != nil {
		return nil, newEncodeError(m.Verb, err)
	}
	// The data is the envelope's last member, and is spliced in without being parsed again.
	return t.sendRequest(ctx, m.Verb.Subject(t.id), slices.Concat(envelope[:len(envelope)-len("{}}")], m.Data, []byte("}")))
}

func (t *natsTransport) sendRequest(ctx context.Context, subject string, body []byte) ([]byte, error) {
	if _, denied := t.deniedSubjects.Load(subject); denied {
		return nil, schemas.Errorf(schemas.CodeForbidden,
			"this token may not use %s: a replay token is only for a JetStream client, so issue one without --replay", subject)
	}
	if !t.conn.IsConnected() {
		return nil, errUnreachable
	}
	reply, err := t.conn.RequestWithContext(ctx, subject, body)
	if errors.Is(err, nats.ErrNoResponders) {
		t.switchServerIfDue()
	}
	if err != nil {
		return nil, err
	}
	t.switchServerAt.Store(nil)
	return schemas.ParseReply(reply.Data)
}

// switchServerIfDue reconnects to another server after switchServerDelay without a gateway, since this one may be partitioned.
func (t *natsTransport) switchServerIfDue() {
	switch at := t.switchServerAt.Load(); {
	case at == nil:
		t.switchServerAt.CompareAndSwap(nil, new(time.Now().Add(switchServerDelay)))
	case time.Now().After(*at) && len(t.conn.Servers()) > 1 && t.switchServerAt.CompareAndSwap(at, nil):
		_ = t.conn.ForceReconnect() // It fails only once the connection is closed.
	}
}

func (t *natsTransport) Listen(ctx context.Context, onPush func(push []byte)) error {
	for _, verb := range []schemas.Verb{schemas.VerbInbox, schemas.VerbAsk} {
		sub, err := t.conn.Subscribe(verb.Subject(t.id), func(m *nats.Msg) { onPush(m.Data) })
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { _ = sub.Unsubscribe() }) // It fails only once the connection is closed.
	}
	reconnected := t.conn.StatusChanged(nats.CONNECTED)
	go func() {
		defer t.conn.RemoveStatusListener(reconnected)
		for {
			select {
			case <-reconnected:
				onPush(nil)
			case <-ctx.Done():
				return
			}
		}
	}()
	if t.conn.IsConnected() {
		_ = t.conn.FlushTimeout(replyTimeout) // If it fails, a reconnection follows.
	}
	return nil
}

func (t *natsTransport) Close() { t.conn.Close() }

// OpenStream opens the stream's mirror. It needs a replay token. Package replay applies its events to delegations.
func (c *Client) OpenStream(ctx context.Context) (jetstream.Stream, error) {
	return c.openStream(ctx, jetstream.DefaultAPIPrefix)
}

// GetLastSeq returns the sequence number of the last stored event, which the mirror may not have copied yet. It needs a replay
// token.
func (c *Client) GetLastSeq(ctx context.Context) (uint64, error) {
	source, err := c.openStream(ctx, schemas.SourceAPIPrefix)
	if err != nil {
		return 0, err
	}
	return source.CachedInfo().State.LastSeq, nil
}

func (c *Client) openStream(ctx context.Context, api string) (jetstream.Stream, error) {
	t, ok := c.transport.(*natsTransport)
	if !ok {
		return nil, schemas.Errorf(schemas.CodeBadRequest, "the stream can only be read over NATS: set %s to a nats:// address", EnvURL)
	}
	// JetStream's own calls would wait out their timeout on a subject that the token may not use.
	const probe = "$JS.API.INFO"
	_, err := c.runAttempt(ctx, replyTimeout, func(ctx context.Context) ([]byte, error) { return t.sendRequest(ctx, probe, nil) })
	if _, denied := t.deniedSubjects.Load(probe); denied {
		return nil, schemas.Errorf(schemas.CodeForbidden, "only a replay token can read the stream: get one with `devir token issue ID --replay`")
	}
	if err != nil {
		return nil, fmt.Errorf("reaching JetStream: %w", err)
	}
	js, err := jetstream.NewWithAPIPrefix(t.conn, api)
	if err != nil {
		return nil, err
	}
	return js.Stream(ctx, schemas.StreamName)
}
