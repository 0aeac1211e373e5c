//go:build unix

// Command local is `make cluster`: it runs the hiring organisation on a cluster on loopback, until it is interrupted.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/devir-dev/devir/examples"
	"github.com/devir-dev/devir/internal/testing/cluster"
	"github.com/devir-dev/devir/internal/testing/subprocess"
)

const binDir = "bin"

func main() {
	if err := runCluster(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runCluster() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	dataDir, err := os.MkdirTemp("", "devir-cluster-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dataDir)
	fmt.Println("Building and starting three NATS nodes, and two instances of each service.")
	if err := subprocess.BuildPrograms(ctx, binDir); err != nil {
		return err
	}
	c, err := cluster.Start(ctx, cluster.Config{BinDir: binDir, DataDir: dataDir, Org: examples.LoadOrg("hiring")})
	if err != nil {
		return err
	}
	defer c.Close()
	printUsage(c)
	<-ctx.Done()
	return nil
}

func printUsage(c *cluster.Cluster) {
	fmt.Println()
	for _, m := range c.Members {
		fmt.Printf("  %-19s pid %-8d %s\n", m.Name, m.PID(), m.URL)
	}
	fmt.Printf(`
The cluster is ready, with examples/orgs/hiring in force. In another terminal:

  export DEVIR_URL=%s
  export DEVIR_TOKEN=$(bin/devir token issue recruitment_scheduler --data %s)
  bin/devir delegate HR_assistant open_position --input '{"count": 3}'

Kill any one of each kind, and the others keep running. Ctrl-C stops them all, and deletes the data.
`, c.URL, c.DataDir)
}
