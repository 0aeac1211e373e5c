package main

import (
	"fmt"
	"net"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/loopback"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/server/tracing"
	"github.com/devir-dev/devir/services/gateway"
)

const (
	defaultNATSListen = "127.0.0.1:4222"
	defaultHTTPListen = "127.0.0.1:8422"
)

// serverFlags are what the commands that start or configure a server share.
type serverFlags struct {
	app.Config
	orgDir   string
	tlsProxy bool
}

func (f *serverFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.DataDir, "data", "", "the data directory")
	flags.StringVar(&f.TLS.Cert, "tls-cert", "", "serve TLS with the certificate in this PEM `FILE`")
	flags.StringVar(&f.TLS.Key, "tls-key", "", "the certificate's key, as a PEM `FILE`")
	flags.StringVar(&f.TLS.CA, "tls-ca", "", "the PEM `FILE` of the authority that signed it (default: trust the certificate itself)")
	flags.BoolVar(&f.tlsProxy, "tls-proxy", false, "listen beyond loopback without TLS, because a proxy in front ends it")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	_ = cmd.MarkFlagRequired("data")
}

func (f *serverFlags) addLimitsTo(cmd *cobra.Command) {
	flags, defaults := cmd.Flags(), gateway.DefaultLimits
	flags.IntVar(&f.Limits.Rate, "limit-rate", defaults.Rate, "calls a second from one caller, at each gateway")
	flags.IntVar(&f.Limits.Waits, "limit-waits", defaults.Waits, "calls that one caller may have waiting, at each gateway")
	flags.IntVar(&f.Limits.Connections, "limit-connections", defaults.Connections, "connections of one caller")
}

// buildConfig checks the flags and reads the organisation.
func (f *serverFlags) buildConfig(cmd *cobra.Command) (c app.Config, err error) {
	if err := f.checkAddresses(f.NATSListen, f.HTTPListen); err != nil {
		return c, err
	}
	if min(f.Limits.Rate, f.Limits.Waits, f.Limits.Connections) < 1 {
		return c, newUsageError("each --limit flag must be above zero")
	}
	c = f.Config
	c.Logger, c.Trace = newLogger(cmd), tracing.IsEnabled()
	if f.orgDir != "" {
		c.Org, err = policy.ReadDir(f.orgDir)
	}
	return c, err
}

// checkAddresses refuses an address at which tokens would travel in clear, and makes the TLS files' paths absolute.
func (f *serverFlags) checkAddresses(addresses ...string) (err error) {
	for _, path := range []*string{&f.TLS.Cert, &f.TLS.Key, &f.TLS.CA} {
		if *path != "" {
			if *path, err = filepath.Abs(*path); err != nil {
				return err
			}
		}
	}
	for _, listen := range addresses {
		if listen == "" {
			continue
		}
		host, _, err := net.SplitHostPort(listen)
		if err != nil {
			return newUsageError("%q is not an address to listen on: write HOST:PORT, such as %s", listen, defaultNATSListen)
		}
		if !loopback.IsHost(host) && !f.TLS.IsEnabled() && !f.tlsProxy {
			return fmt.Errorf("%s is beyond loopback, where tokens would travel in clear: "+
				"give --tls-cert and --tls-key, or --tls-proxy if a proxy in front ends TLS", listen)
		}
	}
	return nil
}
