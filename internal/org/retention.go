package org

import (
	"time"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/schemas"
)

// readRetention reads the `retention` section.
func (r *fileParser) readRetention(section *source.Node) {
	for _, n := range r.ReadKeys(section, keyword.Content) {
		period, err := schemas.ParseDuration(n.Text)
		if err != nil || time.Duration(period) < time.Second {
			r.Errorf(n.Line, "write it like `90 days`, or remove it to keep content permanently", "the retention of content cannot be %s", source.QuoteText(n.Text))
			continue
		}
		r.hierarchy.ContentRetention = time.Duration(period)
	}
}
