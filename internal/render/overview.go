package render

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// missingServiceEffects describes the effect of each service being down.
var missingServiceEffects = map[schemas.Service]string{
	schemas.Gateway:         "No command can be stored.",
	schemas.PolicyChecker:   "Requests and results wait to be judged.",
	schemas.CapacityTracker: "No job is queued, and no lease or deadline runs out.",
	schemas.ApprovalRouter:  "Nobody is asked, and answers wait to take effect.",
	schemas.AuditWriter:     "Reports wait, and the audit trail cannot be read.",
}

// WriteOverview writes the failures, then the instances and channels, and then the backlog.
func WriteOverview(w io.Writer, o *schemas.Overview) {
	if o.Head == nil {
		fmt.Fprintln(w, "DOWN: the stream did not answer, so lag is unknown. Check the NATS servers.")
	}
	for _, service := range o.Missing {
		fmt.Fprintf(w, "MISSING: no %s is at work. %s\n", service, missingServiceEffects[service])
	}
	for _, process := range o.Lagging {
		fmt.Fprintf(w, "CONTENT NOT YET REMOVED: %s\n", EscapeLine(process.String()))
	}
	if hasFailure := writeChannelFailures(w, o.Channels); hasFailure || o.Head == nil || len(o.Missing) > 0 || len(o.Lagging) > 0 {
		fmt.Fprintln(w)
	}
	writeListing(w, o.Instances, "No process answered.", "PART|DUTY|HOST|PID|INSTANCE|LAG", func(i schemas.Instance) []string {
		lag := "?"
		if o.Head != nil {
			lag = strconv.FormatUint(i.Lag, 10)
		}
		return []string{string(i.Service), string(i.State), i.Host, strconv.Itoa(i.PID), i.Name, lag}
	})
	writeChannels(w, o.Channels)
	if o.OrgVersion == 0 {
		fmt.Fprintln(w, "\nNo organisation is in force yet. Run `devir apply DIR`.")
		return
	}
	fmt.Fprintf(w, "\nVersion %d of the organisation is in force. ", o.OrgVersion)
	WritePauses(w, &o.Paused)
	if o.Suspension != nil {
		fmt.Fprintf(w, "\nSUSPENDED: %s. %s\n", joinWithCommas(o.Suspension.Agents), schemas.SuspensionAdvice)
		for line := range strings.SplitSeq(strings.Join(o.Suspension.Diagnostics, "\n"), "\n") {
			fmt.Fprintln(w, EscapeLine(line))
		}
	}
	for i := range o.Observed {
		writeObservation(w, &o.Observed[i])
	}
	if o.ObservedOmitted > 0 {
		fmt.Fprintf(w, "%d more agents are observed. `devir audit report` shows each.\n", o.ObservedOmitted)
	}
	writeDrift(w, o.Drift)
	writeBacklog(w, o)
}

func writeBacklog(w io.Writer, o *schemas.Overview) {
	fmt.Fprintln(w)
	writeListing(w, o.Asks, "No ask is open.", "PERSON|ASKS|OLDEST|WAITING|DEPUTY", func(a schemas.AskLoad) []string {
		return []string{a.Person, strconv.Itoa(a.Open), a.Oldest, max(0, o.Time.Sub(a.Since)).Round(time.Second).String(), a.Deputy}
	})
	fmt.Fprintln(w)
	writeListing(w, o.Workers, "No job is running or queued.", "WORKER|LOAD", func(l schemas.WorkerLoad) []string {
		return []string{l.Worker, FormatLoad(&l.Load)}
	})
	if len(o.Parents) > 0 {
		fmt.Fprintln(w)
		writeParentJobs(w, o.Parents)
	}
	if omittedCount := o.ParentCount - len(o.Parents); omittedCount > 0 {
		fmt.Fprintf(w, "%d more jobs wait on children.\n", omittedCount)
	}
}

func writeParentJobs(w io.Writer, jobs []schemas.ParentJob) {
	rows := [][]string{{"JOB", "WORKER", "WAITS ON", "TO", "SKILL", "STATE"}}
	for _, job := range jobs {
		id, worker := job.ID, job.Worker
		for _, child := range job.Children {
			rows = append(rows, []string{id, worker, child.ID, truncateCell(child.To), truncateCell(child.Skill), string(child.State)})
			id, worker = "", ""
		}
		if omittedCount := job.Open - len(job.Children); omittedCount > 0 {
			rows = append(rows, []string{"", "", fmt.Sprintf("and %d more", omittedCount), "", "", ""})
		}
	}
	WriteTable(w, rows)
}
