package render

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// WriteTokens writes a table of tokens.
func WriteTokens(w io.Writer, tokens []schemas.Token) {
	writeListing(w, tokens, "No tokens.", "ID|FOR|KIND|ISSUED|BY", func(t schemas.Token) []string {
		kind := cmp.Or(string(t.Use), "caller")
		if t.Replay {
			kind = "replay"
		}
		return []string{t.ID, t.For, kind, FormatTime(t.Issued), t.IssuedBy}
	})
}

// WritePauses writes the active pauses and, after a restore, the restore checklist.
func WritePauses(w io.Writer, p *schemas.PauseState) {
	switch {
	case p.All && len(p.Agents) > 0:
		fmt.Fprintf(w, "All agents are paused. Also paused by name: %s.\n", joinWithCommas(p.Agents))
	case p.All:
		fmt.Fprintln(w, "All agents are paused.")
	case len(p.Agents) > 0:
		fmt.Fprintf(w, "Paused: %s.\n", joinWithCommas(p.Agents))
	default:
		fmt.Fprintln(w, "No agent is paused.")
	}
	for _, cause := range p.Causes {
		fmt.Fprintf(w, "  %s  %s\n", FormatTime(cause.Time), EscapeLine(cause.String()))
	}
	if !p.RestoredTo.IsZero() {
		WriteRestoreChecklist(w, p.RestoredTo)
	}
}

// WriteVersions writes a table of the organisation's versions.
func WriteVersions(w io.Writer, versions []*schemas.OrgVersion) {
	writeListing(w, versions, "No organisation has been applied.", "VERSION|APPLIED|BY|DIGEST|MESSAGE", func(v *schemas.OrgVersion) []string {
		by := v.By
		if v.AtStart {
			by += " (at start)"
		}
		return []string{strconv.Itoa(v.Version), FormatTime(v.Time), by, fmt.Sprintf("%.12s", v.Digest), truncateCell(v.Message)}
	})
}

// WriteAppliedVersion writes the result of an apply.
func WriteAppliedVersion(w io.Writer, v *schemas.OrgVersion) {
	if v.Unchanged {
		fmt.Fprintf(w, "Nothing changed: these files are already in force, as version %d.\n", v.Version)
		return
	}
	fmt.Fprintf(w, "Version %d is in force.\n", v.Version)
	writeDifferences(w, "Looser", schemas.EffectLooser, v.Uncounted)
}

// WriteOrgFiles writes each file under its path.
func WriteOrgFiles(w io.Writer, files map[string]string) {
	for _, path := range slices.Sorted(maps.Keys(files)) {
		text := strings.TrimRight(strings.ReplaceAll(files[path], "\r\n", "\n"), "\n")
		fmt.Fprintf(w, "==> %s <==\n%s\n\n", EscapeLine(path), EscapeBlock(text))
	}
}

// WriteSelf writes the caller's entry in the organisation.
func WriteSelf(w io.Writer, self *schemas.CallerInfo) {
	fmt.Fprintln(w, EscapeLine(joinNonEmpty("  ", self.ID, self.Name)))
	var s fieldList
	s.addField("Answers to", self.Responsible)
	s.addField("Roles", joinWithCommas(self.Roles))
	if self.Deputy != nil {
		s.addField("Deputy", formatDeputy(self.Deputy))
	}
	if self.Load != nil {
		s.addField("Load", FormatLoad(self.Load))
	}
	s.addField("Guidance", self.Guidance)
	WriteTable(w, s)
}

// FormatLoad formats a worker's running and queued job counts.
func FormatLoad(l *schemas.Load) string {
	text := fmt.Sprintf("%d of %d running, %d queued", l.Running, l.Capacity, l.Queued)
	if l.Paused {
		text += ", paused"
	}
	return text
}

// WriteRestoreChecklist writes the steps to take before resuming a server that was restored to the time restoredTo.
func WriteRestoreChecklist(w io.Writer, restoredTo time.Time) {
	fmt.Fprintf(w, `This data is from a backup, and has no record of what happened after %s. Before you resume:
  1. Tokens revoked since then work again. Revoke them: devir token list, devir token revoke ID
  2. Open delegations may have been done, rejected or cancelled since, also by remote agents, and would run again.
     Check each with its worker, and cancel those: devir list, devir cancel ID
  3. Later requests are unknown. They count in no total, and a retry with the same key runs as a new request.
  4. Repeat any later apply, pause of one agent, or change of deputy: devir org versions, devir status
Then run: devir resume --all --data DIR
`, FormatTime(restoredTo))
}
