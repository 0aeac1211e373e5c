package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newOrg() *cobra.Command {
	return newParentCommand("org", "List, show and restore versions of the organisation", newOrgVersions(), newOrgShow(), newOrgRestore())
}

func newOrgVersions() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "versions",
		Short: "List the versions, from the one in force backwards",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return callServer(cmd, render.WriteVersions, func(ctx context.Context, c *client.Client) ([]*schemas.OrgVersion, error) {
				return client.Collect(c.ListOrgVersions(ctx), 0)
			})
		},
	}
	addOperatorFlag(cmd)
	return cmd
}

func newOrgShow() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show [VERSION]",
		Short: "Print the files of a version, by default the one in force",
		Args:  cobra.MaximumNArgs(1),
	}
	addOperatorFlag(cmd)
	out := cmd.Flags().String("out", "", "write the files into the new directory `DIR`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		version, err := parseVersionArg(args)
		if err != nil {
			return err
		}
		printText := render.WriteOrgFiles
		if *out != "" {
			printText = func(w io.Writer, files map[string]string) {
				fmt.Fprintf(w, "Wrote %d files into %s.\n", len(files), *out)
			}
		}
		return callServer(cmd, printText, func(ctx context.Context, c *client.Client) (map[string]string, error) {
			files, err := c.GetOrgFiles(ctx, version)
			if err == nil && *out != "" {
				err = writeNewDir(*out, files)
			}
			return files, err
		})
	}
	return cmd
}

func newOrgRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore VERSION",
		Short: "Put an earlier version back in force, as a new one",
		Args:  cobra.ExactArgs(1),
	}
	dryRun, message := addApplyFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		version, err := parseVersionArg(args)
		if err != nil {
			return err
		}
		if *dryRun {
			return callServer(cmd, render.WritePreview, func(ctx context.Context, c *client.Client) (*schemas.Preview, error) {
				return c.PreviewRestore(ctx, version)
			})
		}
		return callServer(cmd, render.WriteAppliedVersion, func(ctx context.Context, c *client.Client) (*schemas.OrgVersion, error) {
			return c.RestoreOrg(ctx, version, *message)
		})
	}
	return cmd
}

// parseVersionArg returns 0 if no version is given.
func parseVersionArg(args []string) (int, error) {
	if len(args) == 0 {
		return 0, nil
	}
	version, err := strconv.Atoi(args[0])
	if err != nil || version < 1 {
		return 0, newUsageError("%q is not a version: give a number from `devir org versions`", args[0])
	}
	return version, nil
}

// writeNewDir goes through an os.Root, since the paths come from the server.
func writeNewDir(dir string, files map[string]string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return fmt.Errorf("%w: give a directory that does not exist yet, inside one that does", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, text := range files {
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		if err := root.WriteFile(name, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}
