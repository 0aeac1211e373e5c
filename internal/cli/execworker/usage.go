package execworker

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/schemas"
)

// EnvUsageFile names the file to which a command may write its running total, as a schemas.Usage on one line or on several.
const EnvUsageFile = "DEVIR_USAGE_FILE"

const (
	// usagePollInterval is how often the file is read while the command runs.
	usagePollInterval = time.Second
	// maxUsageFileBytes is how much of the file's end is read.
	maxUsageFileBytes = 64 << 10
)

// usageFile is the EnvUsageFile of one attempt, in a private directory.
type usageFile struct {
	path string
	job  *client.Job
}

func createUsageFile(job *client.Job) (usageFile, error) {
	directory, err := os.MkdirTemp("", "devir-usage-")
	if err != nil {
		return usageFile{}, fmt.Errorf("creating the directory for %s: %w", EnvUsageFile, err)
	}
	f := usageFile{filepath.Join(directory, "usage.json"), job}
	return f, os.WriteFile(f.path, nil, 0o600)
}

// watchUntilStopped reports each new total. stop waits for that to end, sets the job's final total, and deletes the file.
func (f usageFile) watchUntilStopped(ctx context.Context) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		f.reportChanges(ctx)
	}()
	return func() error {
		cancel()
		<-done
		defer os.RemoveAll(filepath.Dir(f.path))
		usage, err := f.readUsage()
		if usage == nil {
			return err
		}
		return f.job.SetUsage(*usage)
	}
}

func (f usageFile) reportChanges(ctx context.Context) {
	var reported schemas.Usage
	for ticks := time.Tick(usagePollInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		// The command may be writing the file, and a failed report is repeated, so both errors wait for the next tick.
		usage, _ := f.readUsage()
		if usage != nil && *usage != reported && f.job.ReportUsage(ctx, *usage) == nil {
			reported = *usage
		}
	}
}

// readUsage returns the file's one JSON object, or else that on its last line. It returns nil if the file is empty.
func (f usageFile) readUsage() (*schemas.Usage, error) {
	file, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.NewSectionReader(file, max(0, info.Size()-maxUsageFileBytes), maxUsageFileBytes))
	if err != nil {
		return nil, err
	}
	text := decodeOutput(content)
	if !text.IsValid() {
		text = text[bytes.LastIndexByte(text, '\n')+1:]
	}
	return schemas.ParseUsage(text)
}
