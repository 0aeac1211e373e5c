package main

import (
	"context"
	"errors"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/server/scrubber"
	"github.com/devir-dev/devir/internal/storage/datadir"
)

func newStatusProcesses() *cobra.Command {
	var data, deregisterID string
	cmd := &cobra.Command{
		Use:   "processes --data DIR [--deregister ID]",
		Short: "List the processes that an erasure waits for, or deregister one",
		Long: `Processes lists every process that has run against outside NATS servers, with the
sequence of the latest erasure that it has complied with.

Deregister a process only after its data directory has been destroyed: erasures then
no longer wait for it. A process that runs again registers again.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			records, err := updateRegistry(cmd.Context(), data, deregisterID)
			if err != nil {
				return err
			}
			return printOutput(cmd, records, writeProcessRecords)
		},
	}
	cmd.Flags().StringVar(&data, "data", "", "the data directory of the deployment or of any service, `DIR`")
	cmd.Flags().StringVar(&deregisterID, "deregister", "", "first deregister the process with this `ID`")
	_ = cmd.MarkFlagRequired("data")
	return cmd
}

// updateRegistry deregisters the process deregisterID, unless that is "", and returns the remaining records.
func updateRegistry(ctx context.Context, dataDir, deregisterID string) ([]scrubber.Record, error) {
	dir, err := datadir.Open(dataDir)
	if err != nil {
		return nil, err
	}
	server, err := dir.ReadServerFile()
	if err != nil {
		return nil, err
	}
	if server.Replicas == 0 {
		return nil, errors.New("`devir up` is a single process, so there is no registry: `devir status` shows whether it has complied")
	}
	dialer, err := natsserver.NewDialer(dir)
	if err != nil {
		return nil, err
	}
	defer dialer.Close()
	conn, err := dialer.Connect(natsserver.ServiceUser)
	if err != nil {
		return nil, err
	}
	registry, err := scrubber.OpenRegistry(ctx, conn, server.Replicas)
	if err == nil && deregisterID != "" {
		err = registry.Deregister(ctx, deregisterID)
	}
	if err != nil {
		return nil, err
	}
	return registry.ListRecords(ctx)
}

func writeProcessRecords(w io.Writer, records []scrubber.Record) {
	rows := [][]string{{"ID", "PROCESS", "COMPLIED", "FAILING"}}
	for _, record := range records {
		rows = append(rows, []string{record.ID, record.Name, strconv.FormatUint(record.CompliedSeq, 10), record.Cause})
	}
	render.WriteTable(w, rows)
}
