package main

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

// followBacklog is how many earlier records --follow prints without --limit.
const followBacklog = 10

func newAuditLog() *cobra.Command {
	var list schemas.ListRequest
	cmd := &cobra.Command{
		Use:   "log",
		Short: "Print one record per closed delegation, latest first",
		Long: `Print one record per closed delegation, latest first.

--follow prints the latest 10 records, oldest first, and then each new one. With
--since or --after it starts there instead. Under --json it prints one object per line.`,
		Example: `  devir audit log --agent HR_assistant
  devir audit log --state denied --since 7d --csv > denied.csv
  devir audit log --risk high --follow`,
	}
	addOperatorFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&list.After, "after", "", "go on from the record with this `CURSOR`, which --json and --csv print")
	csv := flags.Bool("csv", false, "print every record as CSV, in which no text can act as a formula")
	follow := flags.BoolP("follow", "f", false, "keep printing records as delegations close")
	printPage := completeListCommand(cmd, &list, render.WriteRecords, (*client.Client).ListAuditRecords).RunE
	cmd.MarkFlagsMutuallyExclusive("follow", "until")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case *csv && isJSONOutput(cmd):
			return newUsageError("choose either --csv or --json")
		case !*csv && !*follow:
			return printPage(cmd, args)
		case *csv:
			return streamLog(cmd, list, *follow, render.RecordsCSVHeader, render.WriteRecordCSV)
		case isJSONOutput(cmd):
			return streamLog(cmd, list, true, "", printJSONLine)
		}
		return streamLog(cmd, list, true, "", render.WriteRecordLine)
	}
	return cmd
}

func printJSONLine(w io.Writer, r *schemas.AuditRecord) error {
	line, err := json.Marshal(r)
	if err == nil {
		_, err = fmt.Fprintf(w, "%s\n", line)
	}
	return err
}

// streamLog prints each record as it comes.
func streamLog(cmd *cobra.Command, list schemas.ListRequest, follow bool, header string, write func(io.Writer, *schemas.AuditRecord) error) error {
	c, err := connectClient(cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	limit, _ := cmd.Flags().GetUint32("limit")
	if follow && !cmd.Flags().Changed("limit") && list.Since.IsZero() {
		limit = followBacklog
	}
	records := readLatestRecords(ctx, c, list, int(limit))
	if follow {
		records = followRecords(ctx, c, list, int(limit))
	}
	fmt.Fprint(out, header)
	for record, err := range records {
		if err == nil {
			err = write(out, record)
		}
		// An interrupt is how following ends.
		if err != nil && (!follow || ctx.Err() == nil) {
			return err
		}
	}
	return nil
}

// readLatestRecords yields the first limit records of the log, or all if limit is 0.
func readLatestRecords(ctx context.Context, c *client.Client, list schemas.ListRequest, limit int) iter.Seq2[*schemas.AuditRecord, error] {
	list.Limit = min(limit, schemas.MaxPageSize)
	if limit == 0 {
		list.Limit = schemas.MaxPageSize
	}
	return func(yield func(*schemas.AuditRecord, error) bool) {
		count := 0
		for record, err := range c.ListAuditRecords(ctx, list) {
			count++
			if !yield(record, err) || count == limit {
				return
			}
		}
	}
}

// followRecords yields the latest limit records, oldest first, and then all that follow the newest of them.
func followRecords(ctx context.Context, c *client.Client, list schemas.ListRequest, limit int) iter.Seq2[*schemas.AuditRecord, error] {
	return func(yield func(*schemas.AuditRecord, error) bool) {
		if list.After == "" && limit > 0 {
			records, err := client.Collect(readLatestRecords(ctx, c, list, limit), 0)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, record := range slices.Backward(records) {
				list.After = record.Cursor
				if !yield(record, nil) {
					return
				}
			}
		}
		c.FollowAuditLog(ctx, list.Filter, list.After)(yield)
	}
}
