package natsserver

import (
	"regexp"
	"strings"
)

const goStringPattern = `"(?:[^"\\]|\\.)*"`

var (
	// clientLinePattern captures, from a log line about a connection, its address and ID, and the
	// message up to the first quote. It skips the client-supplied names between the two.
	clientLinePattern   = regexp.MustCompile(`^(\S+ - cid:\d+)(?: - ` + goStringPattern + `)* - ([^"']*)`)
	quotedStringPattern = regexp.MustCompile(goStringPattern)
)

// redactLogLine removes client-supplied text from a server log line: the client's name, user,
// subjects and protocol text. Any of them can contain content or a misplaced token.
func redactLogLine(line string) string {
	if match := clientLinePattern.FindStringSubmatch(line); match != nil {
		return match[1] + " - " + strings.TrimSpace(match[2])
	}
	return quotedStringPattern.ReplaceAllLiteralString(line, "(withheld)")
}
