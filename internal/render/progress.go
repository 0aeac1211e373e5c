package render

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

// progressUpdateInterval is the minimum time before each update, including the first, so a fast command shows none.
const progressUpdateInterval = 200 * time.Millisecond

// progressLogInterval is the time between the lines of a NewLoggedProgress that is not on a terminal.
const progressLogInterval = 2 * time.Second

// Progress is a one-line percentage indicator for a long command.
type Progress struct {
	w            io.Writer
	label        string
	lastUpdateAt time.Time
	width        int
	// isLineMode is set if each update is a line of its own.
	isLineMode bool
}

// NewProgress returns a Progress that writes to w only if w is a terminal.
func NewProgress(w io.Writer, label string) *Progress {
	if f, ok := w.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) {
		w = io.Discard
	}
	return &Progress{w: w, label: label, lastUpdateAt: time.Now()}
}

// NewLoggedProgress is NewProgress, but where w is not a terminal it writes a line for each progressLogInterval.
func NewLoggedProgress(w io.Writer, label string) *Progress {
	p := NewProgress(w, label)
	p.w, p.isLineMode = w, p.w == io.Discard
	return p
}

// Update shows done as a percentage of total. It does nothing if total is not positive.
func (p *Progress) Update(done, total int64) {
	switch elapsed := time.Since(p.lastUpdateAt); {
	case total <= 0:
	case p.isLineMode && elapsed >= progressLogInterval:
		fmt.Fprintf(p.w, "%s %3d%%\n", p.label, min(100, 100*done/total))
		p.lastUpdateAt = time.Now()
	case !p.isLineMode && elapsed >= progressUpdateInterval:
		p.width, _ = fmt.Fprintf(p.w, "\r%s %3d%%", p.label, min(100, 100*done/total))
		p.lastUpdateAt = time.Now()
	}
}

// Clear removes the line.
func (p *Progress) Clear() {
	if p.width > 0 {
		fmt.Fprintf(p.w, "\r%*s\r", p.width, "")
	}
}
