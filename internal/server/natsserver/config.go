package natsserver

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/nats-io/nkeys"

	"github.com/devir-dev/devir/deploy"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/schemas"
)

// ServerConfig holds the settings of one NATS server.
type ServerConfig struct {
	// Listen is the host:port for clients, and StoreDir the parent of the JetStream directory.
	Listen   string
	StoreDir string
	TLS      TLS
	// These are set only in a cluster. RouteListen is the node's host:port for routes, and Routes lists the other nodes'.
	NodeName    string
	RouteListen string
	Routes      []string
}

// RenderConfig returns the text of a NATS server's configuration file.
func RenderConfig(secrets datadir.Secrets, settings ServerConfig) (string, error) {
	issuer, err := derivePublicKey(secrets.Issuer)
	if err != nil {
		return "", err
	}
	xkey, err := derivePublicKey(secrets.XKey)
	if err != nil {
		return "", err
	}
	var config strings.Builder
	setVariable := func(name, value string) { fmt.Fprintf(&config, "DEVIR_%s: %s\n", name, value) }
	setVariable("LISTEN", quoteValue(settings.Listen))
	setVariable("STORE_DIR", quoteValue(settings.StoreDir))
	setVariable("ISSUER", quoteValue(issuer))
	setVariable("XKEY", quoteValue(xkey))
	for _, service := range schemas.Services {
		setVariable(strings.ToUpper(strings.ReplaceAll(string(service), "-", "_"))+"_PASSWORD", quoteValue(secrets.ServicePasswords[service]))
	}
	body := deploy.NATSConfig
	if settings.NodeName != "" {
		routes := make([]string, len(settings.Routes))
		for i, route := range settings.Routes {
			routes[i] = quoteValue((&url.URL{Scheme: "nats", User: url.UserPassword("route", secrets.Route), Host: route}).String())
		}
		setVariable("NODE", quoteValue(settings.NodeName))
		setVariable("ROUTE_LISTEN", quoteValue(settings.RouteListen))
		setVariable("ROUTE_PASSWORD", quoteValue(secrets.Route))
		setVariable("ROUTES", "["+strings.Join(routes, ", ")+"]")
		body += "\n" + deploy.NATSCluster
	}
	return config.String() + "\n" + settings.TLS.addToConfig(body), nil
}

// addToConfig adds TLS for clients, and mutual TLS for routes, to the text of a configuration file.
func (t TLS) addToConfig(config string) string {
	if !t.IsEnabled() {
		return config
	}
	certSettings := fmt.Sprintf("cert_file: %s, key_file: %s, timeout: 5", quoteValue(t.Cert), quoteValue(t.Key))
	config = strings.Replace(config, "\ncluster {\n", fmt.Sprintf("\ncluster {\n  tls {%s, ca_file: %s}\n", certSettings, quoteValue(t.TrustedCAPath())), 1)
	return config + "\ntls {" + certSettings + "}\n"
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func quoteValue(text string) string { return `"` + escaper.Replace(text) + `"` }

func derivePublicKey(seed string) (string, error) {
	keys, err := nkeys.FromSeed([]byte(seed))
	if err != nil {
		return "", fmt.Errorf("this data directory lacks the gateway's keys, or they are damaged: %w", err)
	}
	return keys.PublicKey()
}
