package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/examples"
	"github.com/devir-dev/devir/internal/cli/demo"
	"github.com/devir-dev/devir/internal/server/app"
)

func newDemo() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run the hiring organisation end to end, in a temporary directory",
		Args:  cobra.NoArgs,
	}
	serve := cmd.Flags().Bool("serve", false, "keep the organisation at work, and print a link to the console for each person")
	listen := cmd.Flags().String("http-listen", "127.0.0.1:0", "with --serve: the console's loopback address; port 0 picks a free port")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		startGCTuning()
		if *serve {
			_, err := withTempDir(func(data string) (struct{}, error) { return struct{}{}, serveDemo(cmd, data, *listen) })
			return err
		}
		lines, err := withTempDir(func(data string) ([]demo.Line, error) { return runDemo(cmd, data) })
		if err != nil {
			return err
		}
		return printOutput(cmd, lines, func(w io.Writer, _ []demo.Line) {
			fmt.Fprintln(w, "\nEach line was checked against the server. To see it in a browser: devir demo --serve")
			fmt.Fprintln(w, "To write your own organisation: devir init DIR")
		})
	}
	return cmd
}

func runDemo(cmd *cobra.Command, data string) ([]demo.Line, error) {
	server, err := app.StartAll(cmd.Context(), app.Config{
		DataDir: data, Org: examples.LoadOrg("hiring"), NATSListen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0",
	})
	if err != nil {
		return nil, err
	}
	out := getProgressWriter(cmd)
	fmt.Fprintln(out, "Devir is running with examples/orgs/hiring. Each agent and person has their own token.")
	lines, err := demo.Run(cmd.Context(), demo.Config{URL: server.URL(), OperatorToken: server.OperatorToken(), Out: out})
	return lines, errors.Join(err, server.Close())
}

// withTempDir calls use with a temporary directory, and removes that afterwards.
func withTempDir[T any](use func(dir string) (T, error)) (result T, err error) {
	dir, err := os.MkdirTemp("", "devir-")
	if err != nil {
		return result, err
	}
	result, err = use(dir)
	return result, errors.Join(err, os.RemoveAll(dir))
}
