package render

import (
	"fmt"
	"io"

	"github.com/devir-dev/devir/internal/storage/trail"
)

// WriteVerification writes what the verification of an export proved, and its limits.
func WriteVerification(w io.Writer, r *trail.Result) {
	content := "with"
	if !r.Content {
		content = "without"
	}
	fmt.Fprintf(w, "Verified %d events, %s content.\n", r.Events, content)
	var s fieldList
	s.addFieldf("Trail", "%s at %d events, root %s", r.Origin, r.Size, r.Root)
	s.addField("Signed by", r.Key)
	if r.Erased > 0 || r.Expired > 0 {
		s.addFieldf("Removed", "The content of %d events was erased, and that of %d expired. The trail records each removal.", r.Erased, r.Expired)
	}
	if r.Rotations > 0 {
		s.addFieldf("Rotation", "That key is not yours: yours handed over to it, in %d signed rotation(s).\n"+
			"If yours may have been stolen, get the present key from the operator, and verify with that.", r.Rotations)
	}
	var witnessedSize int64
	for _, c := range r.Extends {
		witnessedSize = c.Size
		s.addFieldf("Extends", "your checkpoint of %d events, signed by %s", c.Size, c.Key)
	}
	if witnessedSize < r.Size {
		s.addFieldf("Unwitnessed", "Events from %d on are under no checkpoint that you gave, so they rest on the signature alone.", witnessedSize+1)
	}
	if r.Delegation != "" {
		end := "It had no closing report yet, or later revisions were left out."
		if r.Closed {
			end = "They include its closing report."
		}
		s.addFieldf("Delegation", "%s: revisions 1 to %d are all here. %s\nThat it has no other events is only the server's word.", r.Delegation, r.Revisions, end)
	}
	WriteTable(w, s)
}
