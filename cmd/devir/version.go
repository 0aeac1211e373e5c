package main

import (
	"fmt"
	"io"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/version"
)

// versionReport is the output of `devir version`.
type versionReport struct {
	Version    string `json:"version"`
	DataFormat int    `json:"data_format"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
}

func getVersionReport() versionReport {
	return versionReport{version.String(), datadir.Format, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

func (r versionReport) String() string {
	return fmt.Sprintf("devir %s (data format %d, %s, %s)", r.Version, r.DataFormat, r.Go, r.Platform)
}

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version of this program, and of the data format that it writes",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return printOutput(cmd, getVersionReport(), func(w io.Writer, r versionReport) { fmt.Fprintln(w, r) })
		},
	}
}
