package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/storage/datadir"
)

func newUp() *cobra.Command {
	var (
		flags serverFlags
		web   consoleFlags
	)
	cmd := &cobra.Command{
		Use:   "up --org DIR --data DIR",
		Short: "Run everything in one process",
		Long: `Up runs the gateway, the four services and a NATS server in one process. Once it
is ready it writes server.json into the data directory.

The files in --org are put in force, unless the version in force came from
'devir apply': a restart never undoes that.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			startGCTuning()
			if err := web.applyTo(&flags.Config); err != nil {
				return err
			}
			config, err := flags.buildConfig(cmd)
			if err != nil {
				return err
			}
			_, noData := datadir.Open(config.DataDir)
			n, err := app.StartAll(cmd.Context(), config)
			if err != nil {
				return err
			}
			printStartupMessage(cmd, "Devir is ready at %s. Get a token with: devir token issue ID --data %s", n.URL(), config.DataDir)
			if n.HTTPURL() != "" {
				printStartupMessage(cmd, "The console is at %s. Get a sign-in link with: devir token link PERSON --data %s", cmp.Or(config.PublicURL, n.HTTPURL()), config.DataDir)
			}
			if noData != nil && config.Org == nil {
				printStartupMessage(cmd, "%s is a new data directory, with no organisation yet. Put one in force with: devir apply DIR --data %[1]s", config.DataDir)
			}
			return n.Wait(cmd.Context())
		},
	}
	flags.addTo(cmd)
	flags.addLimitsTo(cmd)
	web.addTo(cmd)
	cmd.Flags().StringVar(&flags.orgDir, "org", "", "the organisation's directory")
	cmd.Flags().StringVar(&flags.NATSListen, "nats-listen", defaultNATSListen, "where callers connect; port 0 picks a free port")
	cmd.Flags().StringVar(&flags.HTTPListen, "http-listen", defaultHTTPListen, "where the console, the HTTP interfaces, health checks and metrics are served")
	return cmd
}
