// Package natsserver renders the NATS server's configuration, runs the embedded server, and connects services to it.
//
// The configuration, deploy.NATSConfig, separates the accounts. Only services connect to ServicesAccount, which holds the
// stream and the internal subjects of this package. The gateway's auth callout assigns callers to CallersAccount,
// which has no JetStream, or to ReplayAccount, which has a mirror of the stream.
package natsserver

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/schemas"
)

// ServicesAccount holds the stream.
const ServicesAccount = "DEVIR"

// The accounts to which the gateway assigns callers.
const (
	CallersAccount = "CALLERS"
	ReplayAccount  = "REPLAY"
)

// authAccount receives the server's authorization requests.
const authAccount = "AUTH"

// externalConnectTimeout bounds the handshake with one external server, and so the delay that a frozen node causes.
const externalConnectTimeout = 5 * time.Second

// User is the name of one of the fixed users in the server's configuration.
type User string

// ServiceUser selects the user of Dialer.Service in ServicesAccount. The others are the gateway's users in the other accounts.
const (
	ServiceUser User = ""
	GatewayUser User = "door"
	MirrorUser  User = "mirror"
	AuthUser    User = "auth"
	SystemUser  User = "system"
)

// AuditWriterUser selects the audit-writer's user, the only one that may remove messages, whatever Dialer.Service is.
const AuditWriterUser = User(schemas.AuditWriter)

// serviceUserSuffix follows a service's name in its user. It has the data format, so that a running
// process of an earlier release cannot reconnect and write, and none of this release uses the earlier permissions.
const serviceUserSuffix = "-v2"

// ConnectionName is the client name of the user's connections.
func (u User) ConnectionName() string { return "devir part " + string(u) }

// Dialer opens and closes the connections of one process. Connect is not safe for concurrent use.
type Dialer struct {
	// URL is a comma-separated list of the servers' URLs.
	URL     string
	Secrets datadir.Secrets
	// Service selects the password in Secrets. It defaults to the gateway.
	Service schemas.Service
	// CA, if set, is the path of a PEM file with the root certificates.
	CA string
	// Embedded, if set, is connected to in process, and URL is ignored.
	Embedded *Server
	Logger   *slog.Logger

	// serverURLs is URL in the order in which every connection tries the servers, so that all use the same node.
	serverURLs []string
	conns      []*nats.Conn
}

// NewDialer returns a Dialer for the server in dir's server.json, with any service's password that dir has.
func NewDialer(dir *datadir.Dir) (*Dialer, error) {
	server, err := dir.ReadServerFile()
	d := &Dialer{URL: server.NATSURL, Secrets: dir.Secrets, CA: dir.CAPath(), Logger: slog.New(slog.DiscardHandler)}
	for _, service := range schemas.Services {
		if dir.Secrets.ServicePasswords[service] != "" {
			d.Service = service
		}
	}
	return d, err
}

// Connect opens a connection as user. It reconnects for as long as it is open.
func (d *Dialer) Connect(user User) (*nats.Conn, error) {
	service := cmp.Or(d.Service, schemas.Gateway)
	if user == AuditWriterUser {
		service, user = schemas.AuditWriter, ServiceUser
	}
	name, password := cmp.Or(string(user), string(service)), d.Secrets.ServicePasswords[service]
	if password == "" {
		return nil, fmt.Errorf("this data directory has no credential for the %s: use that service's own directory from `devir setup`", service)
	}
	userName := name
	if user == ServiceUser {
		userName += serviceUserSuffix
	}
	options := []nats.Option{
		nats.Name(User(name).ConnectionName()), nats.UserInfo(userName, password),
		nats.MaxReconnects(-1), nats.ReconnectWait(100 * time.Millisecond), nats.IgnoreAuthErrorAbort(), nats.DontRandomize(),
		// A publish while disconnected must fail, and not be buffered and delivered later.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			d.Logger.Warn("NATS reported an error", "user", name, "cause", err)
		}),
	}
	if d.serverURLs == nil {
		d.serverURLs = strings.Split(d.URL, ",")
		rand.Shuffle(len(d.serverURLs), func(i, j int) { d.serverURLs[i], d.serverURLs[j] = d.serverURLs[j], d.serverURLs[i] })
	}
	url := strings.Join(d.serverURLs, ",")
	if d.Embedded != nil {
		url, options = "", append(options, nats.InProcessServer(d.Embedded), nats.Timeout(authTimeout))
	} else {
		// These detect a frozen or partitioned node within seconds.
		options = append(options, nats.PingInterval(time.Second), nats.MaxPingsOutstanding(3), nats.FlusherTimeout(3*time.Second),
			nats.Timeout(externalConnectTimeout))
		if d.CA != "" {
			options = append(options, nats.RootCAs(d.CA))
		}
	}
	// A standby subscribes for each leader probe, and the default queue allocates 512 kB.
	conn, err := nats.Connect(url, append(options, nats.SyncQueueLen(1024))...)
	if errors.Is(err, nats.ErrAuthorization) {
		err = fmt.Errorf("%w for the user %s. After an upgrade, run `devir setup` again and restart NATS with its new configuration", err, userName)
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS at %s: %w", d.URL, err)
	}
	// Rotate the connected server to the front, so that the next connection skips the unreachable ones.
	if index := slices.IndexFunc(d.serverURLs, func(node string) bool { return strings.HasSuffix(conn.ConnectedUrl(), node) }); index > 0 {
		d.serverURLs = slices.Concat(d.serverURLs[index:], d.serverURLs[:index])
	}
	d.conns = append(d.conns, conn)
	return conn, nil
}

// SwitchServer reconnects every connection to the next node.
func (d *Dialer) SwitchServer() {
	for _, conn := range d.conns {
		_ = conn.ForceReconnect() // It fails only on a closed connection.
	}
}

// Close closes every connection that Connect opened.
func (d *Dialer) Close() {
	for _, conn := range d.conns {
		conn.Close()
	}
	d.conns = nil
}
