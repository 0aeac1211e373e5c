package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/examples"
	"github.com/devir-dev/devir/internal/cli/demo"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/internal/server/app"
)

// serveDemo runs until it is interrupted.
func serveDemo(cmd *cobra.Command, data, listen string) (err error) {
	if _, loopback := parseSecureURL("http://" + listen); !loopback {
		return newUsageError("--http-listen takes a loopback address, such as %s", defaultHTTPListen)
	}
	ctx := cmd.Context()
	server, err := app.StartAll(ctx, app.Config{DataDir: data, Org: examples.LoadOrg("hiring"), NATSListen: "127.0.0.1:0", HTTPListen: listen})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	return demo.Serve(ctx, demo.Config{URL: server.URL(), OperatorToken: server.OperatorToken()}, func(seats []demo.SignInLink) error {
		defer printStartupMessage(cmd, "Ctrl+C stops it, and deletes its data. For another link: devir token link PERSON --data %s", data)
		return printOutput(cmd, seats, printSignInLinks)
	})
}

func printSignInLinks(w io.Writer, seats []demo.SignInLink) {
	fmt.Fprint(w, "The hiring organisation is at work. Each link signs one person in, once.\n\n")
	rows := [][]string{{"PERSON", "ASKS", "LINK"}}
	for _, seat := range seats {
		rows = append(rows, []string{seat.Person, fmt.Sprint(seat.Asks), seat.URL})
	}
	render.WriteTable(w, append(rows, nil))
}
