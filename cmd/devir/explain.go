package main

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

func newExplain() *cobra.Command {
	var q schemas.ExplainRequest
	cmd := &cobra.Command{
		Use:   "explain (DIR | --live) --from A --to B --skill S --input JSON",
		Short: "Show the verdict on a request, and how it is reached",
		Long: "Shows each check in order, the values that each rule saw, and who would be asked and why.\n" +
			"It changes nothing, and exits 0 whatever the verdict. With DIR it works offline, with an empty history.",
		Example: `  devir explain examples/orgs/hiring --from recruitment_scheduler --to HR_assistant --skill open_position --input '{"count": 5}'`,
		Args:    cobra.MaximumNArgs(1),
	}
	flags := cmd.Flags()
	live := flags.Bool("live", false, "ask the running server, with its organisation, totals and load")
	flags.StringVar(&q.From, "from", "", "the requester's `ID` (with --live, yours by default)")
	flags.StringVar(&q.To, "to", "", "the worker's `ID`")
	flags.StringVar(&q.Skill, "skill", "", "the `SKILL` to ask for")
	addRequestFlags(cmd, &q.Request)
	var times explainTimes
	flags.StringVar(&times.at, "at", "", "the `TIME` of the request, such as 2027-01-31T09:00:00Z, or with --requested-at of its job's start (default now)")
	flags.StringVar(&times.requestedAt, "requested-at", "", "the `TIME` of the request, which rules read as requested_at (default --at)")
	flags.StringSliceVar(&q.Chain, "chain", nil, "the earlier requesters' `IDS`, from the originator on, with commas between")
	facts := flags.String("facts", "{}", "offline, the values of verified fields, as a `JSON` object by field name")
	addOperatorFlag(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	cobra.CheckErr(cmd.MarkFlagRequired("skill"))

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if q.Input, err = readInput(cmd); err != nil {
			return err
		}
		for i, id := range q.Chain {
			q.Chain[i] = strings.TrimSpace(id)
		}
		switch {
		case len(args) > 0 && (*live || cmd.Flags().Changed("data")):
			return newUsageError("give a directory to try its files, or --live to ask the server, and not both; --data goes with --live")
		case *live && cmd.Flags().Changed("facts"):
			return newUsageError("--facts goes with a directory, and not with --live")
		case *live:
			return explainLive(cmd, q, times)
		case len(args) == 0:
			return newUsageError("give an organisation's directory, or --live")
		}
		return explainOffline(cmd, args[0], q, times, jsontext.Value(*facts))
	}
	return cmd
}

// explainTimes holds the text of --at and --requested-at.
type explainTimes struct{ at, requestedAt string }

// parseInto sets q.At and q.RequestedAt from the flags that were given.
func (t explainTimes) parseInto(q *schemas.ExplainRequest, parse func(string) (time.Time, error)) error {
	parseFlag := func(name, text string, into *time.Time) (err error) {
		if text == "" {
			return nil
		}
		*into, err = parse(text)
		if err != nil {
			return newUsageError("--%s %q is not a time; write it like 2027-01-31T09:00:00Z", name, text)
		}
		return nil
	}
	return cmp.Or(parseFlag("at", t.at, &q.At), parseFlag("requested-at", t.requestedAt, &q.RequestedAt))
}

func explainLive(cmd *cobra.Command, q schemas.ExplainRequest, times explainTimes) error {
	err := times.parseInto(&q, func(text string) (time.Time, error) { return time.Parse(time.RFC3339, text) })
	if err != nil {
		return err
	}
	return callServer(cmd, render.WriteLiveExplanation, func(ctx context.Context, c *client.Client) (*schemas.LiveExplanation, error) {
		if len(q.Chain) > 0 {
			me, _ := schemas.SplitCaller(c.ID())
			q.Chain = appendRequester(q.Chain, cmp.Or(q.From, me))
		}
		return c.ExplainRequest(ctx, q)
	})
}

func explainOffline(cmd *cobra.Command, dir string, q schemas.ExplainRequest, times explainTimes, facts jsontext.Value) error {
	if q.From == "" {
		return newUsageError(`required flag(s) "from" not set`)
	}
	o, err := loadOrganisation(dir)
	if err != nil {
		return reportProblems(cmd, err)
	}
	if q.Input == nil {
		q.Input = jsontext.Value(`{}`)
	}
	r := policy.Request{
		From: q.From, To: q.To, Skill: q.Skill, Input: q.Input, Task: q.Task,
		Urgency: q.Urgency, Estimate: q.Estimate, Resources: q.Resources, Now: time.Now(),
	}
	err = times.parseInto(&q, o.ParseTime)
	if err != nil {
		return err
	}
	r.SetTrialTimes(q.RequestedAt, q.At)
	if r.Chain, err = resolveChain(o, q.Chain, q.From); err != nil {
		return err
	}
	if err := o.AssumeFacts(&r, facts); err != nil {
		return newUsageError("--facts: %v", err)
	}
	return printOutput(cmd, o.Explain(r, nil), render.WriteExplanation)
}

// resolveChain returns the declared ids, ending in the requester whether or not --chain did.
func resolveChain(o *policy.Organisation, earlier []string, from string) ([]string, error) {
	var chain []string
	for _, id := range earlier {
		declared, ok := o.ResolveID(id)
		if !ok {
			return nil, newUsageError("--chain names %q, who is not in org.yaml; %s", id, source.SuggestName(id, slices.Concat(o.AgentIDs(), o.PersonIDs())))
		}
		chain = append(chain, declared)
	}
	if declared, ok := o.ResolveID(from); ok {
		from = declared
	}
	return appendRequester(chain, from), nil
}

func appendRequester(chain []string, from string) []string {
	if len(chain) > 0 && keyword.FoldCase(chain[len(chain)-1]) == keyword.FoldCase(from) {
		return chain
	}
	return append(chain, from)
}
