package natsapi

import (
	"cmp"
	"errors"
	"log/slog"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

// maxConcurrentAuthChecks bounds the connections whose tokens are being checked.
const maxConcurrentAuthChecks = 64

// authCallout answers the NATS server's authorization request for each new connection, and monitors the accepted connections.
type authCallout struct {
	authConn, systemConn *nats.Conn
	issuer, xkey         nkeys.KeyPair
	mirror               *mirror
	nodeCount            int
	connectionLimiter    connectionLimiter
	server               *gateway.Server
	logger               *slog.Logger
	// scanRequested holds a value while a revocationScan has to start.
	scanRequested chan struct{}
	closing       <-chan struct{}
}

func dialAuthCallout(dialer *natsserver.Dialer, nodeCount int, closing <-chan struct{}) (c *authCallout, err error) {
	c = &authCallout{
		logger: dialer.Logger, nodeCount: nodeCount, connectionLimiter: connectionLimiter{counts: map[string]int{}},
		closing: closing, scanRequested: make(chan struct{}, 1),
	}
	if c.issuer, err = nkeys.FromSeed([]byte(dialer.Secrets.Issuer)); err != nil {
		return nil, err
	}
	if c.xkey, err = nkeys.FromSeed([]byte(dialer.Secrets.XKey)); err != nil {
		return nil, err
	}
	if c.authConn, err = dialer.Connect(natsserver.AuthUser); err != nil {
		return nil, err
	}
	if c.systemConn, err = dialer.Connect(natsserver.SystemUser); err != nil {
		return nil, err
	}
	if err := c.checkSyncAlways(); err != nil {
		return nil, err
	}
	if c.mirror, err = dialMirror(dialer); err != nil {
		return nil, err
	}
	if dialer.Embedded == nil {
		// An external server may still have revoked connections that this gateway did not close before it stopped.
		c.scheduleRevocationScan()
	}
	return c, nil
}

func (c *authCallout) startServing(gatewayServer *gateway.Server, onGatewayLost func()) error {
	c.server = gatewayServer
	go c.runRevocationScans()
	return cmp.Or(c.watchDisconnects(onGatewayLost), c.subscribeToCallouts())
}

func (c *authCallout) subscribeToCallouts() error {
	slots := make(chan struct{}, maxConcurrentAuthChecks)
	_, err := c.authConn.QueueSubscribe(server.AuthCalloutSubject, queueGroup, func(m *nats.Msg) {
		slots <- struct{}{}
		go func() {
			defer func() { <-slots }()
			// Without an answer, the NATS server refuses the connection at its authorization timeout.
			var err error
			panicErr := c.server.Recoverer.Run(recovery.AuthCallout, func() { err = c.handleCallout(m) })
			if err = cmp.Or(panicErr, err); err != nil {
				c.logger.Warn("the auth callout failed", "cause", err)
			}
		}()
	})
	return cmp.Or(err, c.authConn.Flush())
}

func (c *authCallout) handleCallout(m *nats.Msg) error {
	serverKey := m.Header.Get(server.AuthRequestXKeyHeader)
	opened, err := c.xkey.Open(m.Data, serverKey)
	if err != nil {
		return err
	}
	request, err := jwt.DecodeAuthorizationRequestClaims(string(opened))
	if err != nil {
		return err
	}
	response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
	response.Audience = request.Server.ID
	if response.Jwt, err = c.authorizeConnection(request); err != nil {
		response.Error = err.Error()
	}
	signed, err := response.Encode(c.issuer)
	if err != nil {
		return err
	}
	sealed, err := c.xkey.Seal([]byte(signed), serverKey)
	if err != nil {
		return err
	}
	return m.Respond(sealed)
}

// authorizeConnection returns the user JWT for a connection whose token is valid.
func (c *authCallout) authorizeConnection(request *jwt.AuthorizationRequestClaims) (string, error) {
	principal, err := c.server.Authenticate(request.ConnectOptions.Token)
	if err != nil {
		return "", err
	}
	if err := c.reserveConnection(principal.For); err != nil {
		return "", err
	}
	user := jwt.NewUserClaims(request.UserNkey)
	if !principal.Expires.IsZero() {
		// The NATS server closes the connection at Expires, which has a resolution of one second.
		user.Expires = principal.Expires.Unix() + 1
	}
	user.Name, user.Audience, user.Permissions = principal.For, natsserver.CallersAccount, newCallerPermissions(principal.For)
	user.Tags.Add(principal.ID)
	if principal.Replay {
		user.Audience, user.Permissions = natsserver.ReplayAccount, newReplayPermissions(principal.For)
		if !c.mirror.ensureAndWait(principal.Seq) {
			return "", errors.New("the stream's mirror is not available")
		}
	}
	return user.Encode(c.issuer)
}

// newCallerPermissions lists each verb, since a wildcard would let a caller publish to its own inbox.
func newCallerPermissions(caller string) (p jwt.Permissions) {
	_, job := schemas.SplitCaller(caller)
	for _, verb := range schemas.ListVerbs() {
		p.Pub.Allow.Add(verb.Subject(caller))
	}
	p.Sub.Allow.Add(schemas.InboxPrefix(caller) + ".>")
	if job == "" {
		p.Sub.Allow.Add(schemas.VerbInbox.Subject(caller), schemas.VerbAsk.Subject(caller))
	}
	return p
}

// newReplayPermissions allows reading the mirror through consumers, the source stream's info, and the trail's events. It allows no write.
func newReplayPermissions(auditor string) (p jwt.Permissions) {
	const s = schemas.StreamName
	p.Pub.Allow.Add(
		"$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST", "$JS.API.STREAM.INFO."+s, "$JS.API.STREAM.MSG.GET."+s,
		"$JS.API.CONSUMER.CREATE."+s, "$JS.API.CONSUMER.CREATE."+s+".>", "$JS.API.CONSUMER.DURABLE.CREATE."+s+".*",
		"$JS.API.CONSUMER.INFO."+s+".*", "$JS.API.CONSUMER.DELETE."+s+".*", "$JS.API.CONSUMER.MSG.NEXT."+s+".*",
		"$JS.ACK.>", schemas.SourceAPIPrefix+".STREAM.INFO."+s, schemas.VerbAuditEvents.Subject(auditor),
	)
	p.Sub.Allow.Add(schemas.InboxPrefix(auditor) + ".>")
	return p
}
