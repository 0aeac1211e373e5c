package main

import (
	"regexp"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/schemas"
)

var instanceNamePattern = regexp.MustCompile(`^[a-z0-9_-]{0,64}$`)

func newRun() *cobra.Command {
	var (
		flags serverFlags
		web   consoleFlags
		url   string
	)
	cmd := &cobra.Command{
		Use:   "run PART --data DIR",
		Short: "Run one service against an outside NATS server",
		Long: `Run runs one of policy-checker, capacity-tracker, approval-router, audit-writer
and gateway. 'devir setup' makes the data directory and the NATS server's configuration.

A second instance of a service stands by, and takes over when the first stops or
falls silent. Any number of gateways share the callers.`,
		Args: cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			startGCTuning()
			service := schemas.Service(args[0])
			if flags.orgDir != "" && service != schemas.Gateway {
				return newUsageError("only the gateway takes --org: the other services read the organisation from the stream")
			}
			if !instanceNamePattern.MatchString(flags.Instance) {
				return newUsageError("--instance takes up to 64 of a-z, 0-9, _ and -")
			}
			if err := web.applyTo(&flags.Config); err != nil {
				return err
			}
			config, err := flags.buildConfig(cmd)
			if err != nil {
				return err
			}
			n, err := app.StartService(cmd.Context(), config, service, url)
			if err != nil {
				return err
			}
			printStartupMessage(cmd, "The %s is ready at %s.", service, n.URL())
			return n.Wait(cmd.Context())
		},
	}
	for _, service := range schemas.Services {
		cmd.ValidArgs = append(cmd.ValidArgs, string(service))
	}
	flags.addTo(cmd)
	flags.addLimitsTo(cmd)
	web.addTo(cmd)
	cmd.Flags().StringVar(&flags.Instance, "instance", "", "a `NAME` for a further instance of the service on this data directory")
	cmd.Flags().StringVar(&url, "nats-url", "", "the NATS server (default: the one in the data directory's server.json)")
	cmd.Flags().StringVar(&flags.orgDir, "org", "", "for the gateway: the organisation's directory, used as by 'devir up'")
	cmd.Flags().StringVar(&flags.HTTPListen, "http-listen", "", "where health checks, metrics, and a gateway's console and HTTP interfaces are served (default: nowhere)")
	return cmd
}
