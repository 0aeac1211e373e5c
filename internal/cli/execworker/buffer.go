package execworker

import "strings"

// maxMessageBytes is how much of the end of stderr becomes a job's message.
const maxMessageBytes = 4 << 10

// headBuffer keeps the first limit bytes. It calls overflow for any more, and accepts them so that the writer never blocks.
type headBuffer struct {
	limit    int
	kept     []byte
	overflow func()
}

func (h *headBuffer) Write(p []byte) (int, error) {
	n := min(len(p), h.limit-len(h.kept))
	h.kept = append(h.kept, p[:n]...)
	if n < len(p) {
		h.overflow()
	}
	return len(p), nil
}

// tailBuffer keeps the last limit bytes.
type tailBuffer struct {
	limit int
	kept  []byte
}

func (t *tailBuffer) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-t.limit):]
	return len(p), nil
}

func (t *tailBuffer) String() string { return strings.TrimSpace(string(t.kept)) }
