package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/cli/importer"
)

// importTimeout bounds the reading of a service's description. It allows for a command that first downloads its server.
const importTimeout = 2 * time.Minute

// importFlags are the flags that the import commands share.
type importFlags struct {
	options   importer.Options
	endpoint  importer.Endpoint
	tokenFile string
}

func newImport() *cobra.Command {
	return newParentCommand("import", "Add an existing service to an organisation, and draft its policy", newImportMCP(), newImportA2A(), newImportOpenAPI())
}

func newImportMCP() *cobra.Command {
	var flags importFlags
	cmd := &cobra.Command{Use: "mcp DIR --agent ID (--url URL | -- COMMAND...)", Short: "Import the tools of an MCP server", Args: cobra.MinimumNArgs(1)}
	flags.configureCommand(cmd, "the server's streamable HTTP `URL`", func(ctx context.Context, command []string) (importer.Service, error) {
		switch hasURL := flags.endpoint.Remote.URL != ""; {
		case hasURL && len(command) == 0:
			return importer.FetchMCP(ctx, flags.endpoint)
		case hasURL || len(command) == 0 || cmd.ArgsLenAtDash() != 1:
			return importer.Service{}, errors.New("give DIR, and then either --url URL, or -- and the command of a stdio server")
		case flags.endpoint.Remote.Credential != "":
			return importer.Service{}, errors.New("--credential needs --url: a stdio server reads its secrets from the environment")
		}
		return importer.FetchStdioMCP(ctx, command, nil)
	})
	return cmd
}

func newImportA2A() *cobra.Command {
	var flags importFlags
	cmd := &cobra.Command{Use: "a2a DIR --agent ID --url URL", Short: "Import the skills of an A2A agent", Args: cobra.ExactArgs(1)}
	flags.configureCommand(cmd, "the agent's `URL`", func(ctx context.Context, _ []string) (importer.Service, error) {
		return importer.FetchA2A(ctx, flags.endpoint)
	})
	cmd.Flags().StringVar(&flags.endpoint.Remote.Card, "card", "", "the `URL` of the agent's card, if it is not at the well-known path")
	return cmd
}

func newImportOpenAPI() *cobra.Command {
	var (
		flags  importFlags
		server string
	)
	cmd := &cobra.Command{Use: "openapi DIR --agent ID (--url URL | FILE)", Short: "Import the operations of an OpenAPI 3 document", Args: cobra.RangeArgs(1, 2)}
	flags.configureCommand(cmd, "the document's `URL`; with FILE, the same as --server", func(ctx context.Context, files []string) (importer.Service, error) {
		location, endpoint := flags.endpoint.Remote.URL, flags.endpoint
		endpoint.Remote.URL = server
		if len(files) > 0 {
			location, endpoint.Remote.URL = files[0], cmp.Or(server, location)
		}
		if location == "" {
			return importer.Service{}, errors.New("give the OpenAPI document, as --url URL or as FILE")
		}
		return importer.FetchOpenAPI(ctx, location, endpoint)
	})
	cmd.Flags().StringVar(&server, "server", "", "the service's base `URL` (default: the document's first server)")
	return cmd
}

// configureCommand adds the shared flags to cmd, and makes it import what fetch returns for the arguments after DIR.
func (f *importFlags) configureCommand(cmd *cobra.Command, urlUsage string, fetch func(context.Context, []string) (importer.Service, error)) {
	cmd.Long = cmd.Short + `.

Adds the agent to DIR/org.yaml, and drafts its policy.md. Whatever is not marked read-only needs the responsible
person's approval. Importing again adds what is new, keeps every edit, and shows what differs.`
	flags := cmd.Flags()
	flags.StringVar(&f.options.Agent, "agent", "", "the `ID` of the service in the organisation")
	flags.StringVar(&f.endpoint.Remote.URL, "url", "", urlUsage)
	flags.StringVar(&f.options.Responsible, "responsible", "", "the `PERSON` who answers for it (default: the only person, or owner in a new organisation)")
	flags.StringSliceVar(&f.options.From, "from", nil, "an `AGENT` that may ask it, added if it is new (default: assistant in a new organisation)")
	flags.StringSliceVar(&f.options.Only, "only", nil, "import only the skills whose name matches a `PATTERN`, such as 'get*'")
	flags.StringVar(&f.endpoint.Remote.Credential, "credential", "", "the `NAME` of the server's credential for it, written to org.yaml")
	flags.StringVar(&f.endpoint.Remote.Header, "header", "", "the `NAME` of the header that carries the secret (default: a bearer token)")
	flags.StringVar(&f.tokenFile, "token-file", "", "a `FILE` with the secret for this import (default: $DEVIR_IMPORT_TOKEN)")
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "show the difference, and write nothing")
	_ = cmd.MarkFlagRequired("agent") // It fails only for an unknown flag.
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f.options.Directory = args[0]
		if err := errors.Join(f.options.Validate(), f.readToken()); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), importTimeout)
		defer cancel()
		service, err := fetch(ctx, args[1:])
		if err != nil {
			return err
		}
		report, err := importer.Import(f.options, service)
		if err != nil {
			return err
		}
		return printOutput(cmd, report, func(w io.Writer, r *importer.Report) {
			importer.WriteReport(w, r)
			f.printNextSteps(w, r, service)
		})
	}
}

func (f *importFlags) readToken() error {
	token := os.Getenv("DEVIR_IMPORT_TOKEN")
	if f.tokenFile != "" {
		data, err := os.ReadFile(f.tokenFile)
		if err != nil {
			return err
		}
		token = strings.TrimPrefix(string(data), "\ufeff")
	}
	f.endpoint.Token = strings.TrimSpace(token)
	return nil
}

func (f *importFlags) printNextSteps(w io.Writer, r *importer.Report, service importer.Service) {
	if len(r.Files) == 0 || r.DryRun {
		return
	}
	if r.HasNoRequester {
		fmt.Fprintf(w, "No agent may ask it yet: import again with --from AGENT.\n")
	}
	switch {
	case service.Remote.Protocol == "":
		fmt.Fprintf(w, "Do its jobs with `devir work --mcp -- COMMAND`, under a token of %s.\n", r.Agent)
	case f.endpoint.Token != "" && service.Remote.Credential == "":
		fmt.Fprintln(w, "The secret was not stored. If jobs need it too, name a `credential` in org.yaml.")
	}
}
