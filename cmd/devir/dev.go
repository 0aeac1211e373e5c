package main

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/cli/devserver"
	"github.com/devir-dev/devir/internal/cli/importer"
	"github.com/devir-dev/devir/internal/loopback"
	"github.com/devir-dev/devir/internal/policy/starter"
	"github.com/devir-dev/devir/internal/render"
)

const devHelp = `Run a development server on loopback, and reload DIR whenever it is saved. It
prints an MCP client's configuration, and a link that signs in to the console.

With a stdio MCP server as COMMAND, it does that agent's jobs. If the agent has no
policy yet, its tools are imported first, and DIR is created if necessary.`

func newDev() *cobra.Command {
	var config devserver.Config
	cmd := &cobra.Command{
		Use:     "dev DIR [--agent ID -- COMMAND...]",
		Short:   "Govern an MCP server, or try an organisation, with reload on save",
		Long:    devHelp,
		Example: "  devir dev ./org --agent files -- npx -y @modelcontextprotocol/server-filesystem ./notes",
		Args:    cobra.MinimumNArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Agent, "agent", "", "the `ID` of the agent whose tools the client gets")
	flags.StringVar(&config.From, "from", "", "the `AGENT` as which the client calls (default: the first that may, or assistant for an import)")
	responsible := flags.String("responsible", "", "the `PERSON` who answers for an imported agent")
	flags.StringVar(&config.DataDir, "data", "", "the data directory (default: DIR/"+devserver.DataDirName+")")
	flags.StringVar(&config.NATSListen, "nats-listen", defaultNATSListen, "where callers connect; port 0 picks a free port")
	flags.StringVar(&config.HTTPListen, "http-listen", defaultHTTPListen, "where the console and the MCP endpoints are served")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config.OrgDir, config.Command = args[0], args[1:]
		config.DataDir = cmp.Or(config.DataDir, filepath.Join(config.OrgDir, devserver.DataDirName))
		if err := checkDevArguments(cmd, config); err != nil {
			return err
		}
		if err := prepareDevOrg(cmd, config, *responsible); err != nil {
			return err
		}
		startGCTuning()
		config.CommandStderr, config.Logger = cmd.ErrOrStderr(), newLogger(cmd)
		config.PrintAccess = func(access devserver.Access) error { return printOutput(cmd, access, printDevAccess) }
		config.PrintMessage = func(format string, args ...any) {
			printStartupMessage(cmd, "%s", render.EscapeBlock(fmt.Sprintf(format, args...)))
		}
		return devserver.Run(cmd.Context(), config)
	}
	return cmd
}

func checkDevArguments(cmd *cobra.Command, config devserver.Config) error {
	switch hasCommand := len(config.Command) > 0; {
	case hasCommand && cmd.ArgsLenAtDash() != 1:
		return newUsageError("give one DIR, and put -- before the MCP server's COMMAND")
	case hasCommand && config.Agent == "":
		return newUsageError("give the id of the MCP server's agent with --agent")
	}
	for _, address := range []string{config.NATSListen, config.HTTPListen} {
		host, _, err := net.SplitHostPort(address)
		if err != nil || !loopback.IsHost(host) {
			return newUsageError("%q is not a loopback address, such as %s; `devir up` serves other addresses", address, defaultHTTPListen)
		}
	}
	return nil
}

// prepareDevOrg imports the command's tools if its agent has no policy. Without a command, it writes the starter
// organisation if the directory does not exist. It never changes an existing policy.
func prepareDevOrg(cmd *cobra.Command, config devserver.Config, responsible string) error {
	isMissing := func(path string) bool {
		_, err := os.Stat(path)
		return errors.Is(err, fs.ErrNotExist)
	}
	switch {
	case len(config.Command) == 0 && config.Agent == "" && isMissing(config.OrgDir):
		_, err := starter.WriteFiles(config.OrgDir)
		return err
	case len(config.Command) == 0 || !isMissing(filepath.Join(config.OrgDir, "agents", config.Agent, "policy.md")):
		return nil
	}
	requester := cmp.Or(config.From, "assistant")
	if config.From == "" && strings.EqualFold(requester, config.Agent) {
		requester = "client"
	}
	options := importer.Options{Directory: config.OrgDir, Agent: config.Agent, Responsible: responsible, From: []string{requester}}
	return importDevAgent(cmd, options, config.Command)
}

func importDevAgent(cmd *cobra.Command, options importer.Options, command []string) error {
	if err := options.Validate(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), importTimeout)
	defer cancel()
	service, err := importer.FetchStdioMCP(ctx, command, nil)
	if err != nil {
		return err
	}
	report, err := importer.Import(options, service)
	if err == nil && !isJSONOutput(cmd) {
		importer.WriteReport(cmd.ErrOrStderr(), report)
	}
	return err
}

func printDevAccess(w io.Writer, access devserver.Access) {
	if len(access.Servers) == 0 {
		fmt.Fprintln(w, "No agent may ask for a skill yet, so there is no MCP configuration. See delegates_to in org.yaml.")
	} else {
		// Marshalling strings cannot fail, since ids and URLs are valid UTF-8.
		configuration, _ := json.Marshal(devserver.Access{Servers: access.Servers}, jsontext.WithIndent("  "), json.Deterministic(true))
		fmt.Fprintf(w, "Add this to your MCP client's configuration. It stays valid after a restart.\n\n%s\n\n", configuration)
	}
	for _, person := range slices.Sorted(maps.Keys(access.SignInLinks)) {
		fmt.Fprintf(w, "Sign in to the console as %s, once: %s\n", person, access.SignInLinks[person])
	}
}
