package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newAuditReport() *cobra.Command {
	var q schemas.AuditReportRequest
	cmd := &cobra.Command{
		Use:   "report --agent ID",
		Short: "Review an agent's outcomes, exceptions, slow approvals and rejected results",
		Example: `  devir audit report --agent HR_assistant --since 7d
  devir audit report --agent HR_assistant --since 2027-01-01 --until 2027-01-04 --sign-off --note "Nothing unusual"`,
		Args: cobra.NoArgs,
	}
	addOperatorFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&q.Agent, "agent", "", "the agent's `ID`")
	addTimeFlag(cmd, &q.Since, directionPast, "since", "start at this `TIME`, date or duration ago (default: 7 days before the end)")
	addTimeFlag(cmd, &q.Until, directionPast, "until", "end before this `TIME`, date or duration ago (default: now)")
	flags.TextVar(&q.SlowThreshold, "slow", schemas.DefaultSlowThreshold, "count an approval as slow from this `DURATION` on")
	sign := flags.Bool("sign-off", false, "record that you, the agent's observer, have reviewed this period")
	note := flags.String("note", "", "`TEXT` to record with --sign-off")
	_ = cmd.MarkFlagRequired("agent") // The flag exists.
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *note != "" && !*sign {
			return newUsageError("--note goes with --sign-off")
		}
		if end := q.Until; !flags.Changed("since") {
			if end.IsZero() {
				end = time.Now()
			}
			q.Since = end.AddDate(0, 0, -7)
		}
		return callServer(cmd, render.WriteAuditReport, func(ctx context.Context, c *client.Client) (*schemas.AuditReport, error) {
			report, err := c.GetAuditReport(ctx, q)
			if err != nil || !*sign {
				return report, err
			}
			signed, err := c.SignOff(ctx, schemas.SignOffRequest{Agent: report.Agent, Since: report.Since, Until: report.Until, Note: *note})
			report.SignOffs = append(signed[:min(1, len(signed))], report.SignOffs...)
			return report, err
		})
	}
	return cmd
}
