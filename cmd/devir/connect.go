package main

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/schemas"
)

const serverStartTimeout = 3 * time.Second

// addOperatorFlag lets cmd act as the operator of a server on this machine.
func addOperatorFlag(cmd *cobra.Command) {
	cmd.Flags().String("data", "", "act as the operator of the server whose data directory is `DIR`")
}

// connectClient dials as the operator under --data, and otherwise as DEVIR_TOKEN says.
func connectClient(cmd *cobra.Command) (*client.Client, error) {
	dir, err := cmd.Flags().GetString("data")
	switch takesData := err == nil; {
	case dir != "":
		return connectWhenReady(cmd.Context(), dir)
	case os.Getenv(client.EnvToken) != "":
		return client.Connect(client.Config{})
	case takesData:
		return nil, schemas.Errorf(schemas.CodeUnauthenticated,
			"no token: add --data DIR to act as the operator of the server with that data directory, or set %s", client.EnvToken)
	}
	return nil, schemas.Errorf(schemas.CodeUnauthenticated, "no token: set %s to one from `devir token issue ID --data DIR`", client.EnvToken)
}

// connectWhenReady retries for serverStartTimeout, because the server may have just been started in the background.
// Until it is ready, dir may be missing, or hold the address of a server that was killed.
func connectWhenReady(ctx context.Context, dir string) (*client.Client, error) {
	isRetryable := func(err error) bool { return client.CodeOf(err) != schemas.CodeUnauthenticated }
	policy := retry.Policy{Interval: 20 * time.Millisecond, Timeout: serverStartTimeout, IsRetryable: isRetryable}
	return retry.DoValue(ctx, policy, func() (*client.Client, error) { return connectAsOperator(dir) })
}

func connectAsOperator(dir string) (*client.Client, error) {
	config, err := datadir.LoadOperatorConfig(dir)
	if err != nil {
		return nil, err
	}
	return client.Connect(config)
}

// callServer makes one call to the server, and prints its answer.
func callServer[T any](cmd *cobra.Command, printText func(io.Writer, T), call func(context.Context, *client.Client) (T, error)) error {
	c, err := connectClient(cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	data, err := call(cmd.Context(), c)
	if err != nil {
		return err
	}
	return printOutput(cmd, data, printText)
}
