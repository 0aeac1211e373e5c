package schemas

import (
	"regexp"
	"strings"
)

var traceparentPattern = regexp.MustCompile(`^([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}(-.*)?$`)

// NormalizeTraceparent returns text as a W3C traceparent of version 00, or "" if text is invalid. It drops the fields of later
// versions, so the result never carries free text.
func NormalizeTraceparent(text string) string {
	if text == "" {
		return ""
	}
	text = strings.Trim(text, " \t")
	found := traceparentPattern.FindStringSubmatch(text)
	if found == nil {
		return ""
	}
	version, trace, parent, more := found[1], found[2], found[3], found[4]
	if version == "ff" || version == "00" && more != "" || strings.Trim(trace, "0") == "" || strings.Trim(parent, "0") == "" {
		return ""
	}
	return "00" + text[len(version):len(text)-len(more)]
}
