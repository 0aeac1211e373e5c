package main

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/schemas"
)

// routePortOffset makes 4222 into 6222, the port on which NATS nodes usually meet.
const routePortOffset = 2000

func newSetup() *cobra.Command {
	var (
		flags serverFlags
		plan  app.DeploymentPlan
	)
	cmd := &cobra.Command{
		Use:   "setup --data DIR",
		Short: "Write the NATS configuration and the credentials for 'devir run'",
		Long: `Setup writes a configuration for each NATS server, and for each service a data directory
with that service's own credential. Give three addresses for a cluster.

Running it again keeps the secrets and the data.`,
		Example: "  devir setup --data cluster --nats-listen n1:4222,n2:4222,n3:4222 --tls-cert cert.pem --tls-key key.pem --tls-ca ca.pem",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := completePlan(&plan); err != nil {
				return err
			}
			if err := flags.checkAddresses(slices.Concat(plan.Listen, plan.RouteListen)...); err != nil {
				return err
			}
			plan.DataDir, plan.TLS = flags.DataDir, flags.TLS
			layout, err := app.SetUpDeployment(cmd.Context(), plan, newLogger(cmd))
			if err != nil {
				return err
			}
			return printOutput(cmd, layout, printLayout)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringSliceVar(&plan.Listen, "nats-listen", []string{defaultNATSListen}, "where each NATS server will listen, as a `LIST`")
	cmd.Flags().StringSliceVar(&plan.RouteListen, "route-listen", nil, "where each node will meet the others (default: its port plus 2000)")
	return cmd
}

func completePlan(plan *app.DeploymentPlan) error {
	nodes := len(plan.Listen)
	if !slices.Contains([]int{1, 3, 5}, nodes) {
		return newUsageError("--nats-listen takes one address, or three or five for a cluster")
	}
	derive := nodes > 1 && len(plan.RouteListen) == 0
	for _, listen := range plan.Listen {
		host, text, _ := net.SplitHostPort(listen)
		port, _ := strconv.Atoi(text)
		if port < 1 {
			return newUsageError("%q needs a host and a fixed port, since the services must find the server", listen)
		}
		if derive {
			plan.RouteListen = append(plan.RouteListen, net.JoinHostPort(host, strconv.Itoa(port+routePortOffset)))
		}
	}
	all := slices.Sorted(slices.Values(slices.Concat(plan.Listen, plan.RouteListen)))
	if nodes > 1 && (len(plan.RouteListen) != nodes || len(slices.Compact(all)) != 2*nodes) {
		return newUsageError("each node needs one address of its own in --nats-listen, and another in --route-listen")
	}
	return nil
}

func printLayout(w io.Writer, layout app.DeploymentLayout) {
	fmt.Fprint(w, "Start each of these in a process of its own:\n\n")
	for _, config := range layout.NATSConfigs {
		fmt.Fprintf(w, "  nats-server -c %s\n", config)
	}
	for _, service := range schemas.Services {
		fmt.Fprintf(w, "  devir run %s --data %s\n", service, layout.ServiceDirs[service])
	}
	fmt.Fprintf(w, `
For a standby or another gateway, copy the service's directory to another machine, or add --instance NAME.
Then put an organisation in force, and point callers at it:

  devir apply DIR --data %s
  export DEVIR_URL=%s
`, layout.DataDir, layout.NATSURL)
}
