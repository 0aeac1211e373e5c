package render

import (
	"fmt"
	"io"
	"strconv"

	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/schemas"
)

// writeChannelFailures writes a line for each failing channel, and reports whether there is one.
func writeChannelFailures(w io.Writer, channels []schemas.ChannelStatus) (hasFailure bool) {
	for _, c := range channels {
		if f := c.Failing; f != nil {
			hasFailure = true
			fmt.Fprintln(w, EscapeLine(joinNonEmpty(" ", "FAILING: the channel "+c.Name, prefixIfNonEmpty("for ", source.JoinNames(f.People)), prefixIfNonEmpty("since ", FormatTime(f.Since)))+": "+f.Cause))
		}
	}
	return hasFailure
}

func writeChannels(w io.Writer, channels []schemas.ChannelStatus) {
	if len(channels) == 0 {
		return
	}
	fmt.Fprintln(w)
	writeListing(w, channels, "", "CHANNEL|TYPE|STATE|WAITING|SENT|LAST SENT", func(c schemas.ChannelStatus) []string {
		state := "ok"
		if c.Failing != nil {
			state = "failing"
		}
		return []string{c.Name, string(c.Type), state, strconv.Itoa(c.Waiting), strconv.Itoa(c.Sent), FormatTime(c.LastSent)}
	})
}
