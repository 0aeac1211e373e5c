// Package execworker executes jobs by running a command for each.
package execworker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/procgroup"
	"github.com/devir-dev/devir/schemas"
)

// The exit statuses with which a command declines or escalates its job.
const (
	ExitDecline  = 80
	ExitEscalate = 81
)

// killDelay is how long a command has to exit after SIGTERM, before SIGKILL.
const killDelay = 5 * time.Second

var verbatimOptions = jsontext.AllowDuplicateNames(true)

var errTooLong = fmt.Errorf("the command wrote more than %d bytes on stdout: return a reference to large data instead", schemas.MaxCommandBytes)

// Command is a program that reads a job on stdin and writes its result on stdout.
type Command struct {
	// Args is the program and its arguments.
	Args []string
	// URL is the server address, which the program gets in client.EnvURL.
	URL string
	// Stderr receives the stderr of all running commands.
	Stderr io.Writer
}

// Handle is a client.Handler. The program gets the job's token in place of the worker's.
func (c Command) Handle(ctx context.Context, job *client.Job) (any, error) {
	usage, err := createUsageFile(job)
	if err != nil {
		return nil, err
	}
	stopWatching := usage.watchUntilStopped(ctx)
	result, err := c.runCommand(ctx, job, usage.path)
	usageErr := stopWatching()
	switch {
	case usageErr == nil:
	case err != nil:
		return nil, fmt.Errorf("%w (%s cannot be read: %s)", err, EnvUsageFile, usageErr.Error())
	case ctx.Err() == nil:
		// Completing the job would hide its spending from every limit, and failing it could repeat the work.
		return nil, client.Escalate(fmt.Sprintf("the work was done, but %s cannot be read: %v", EnvUsageFile, usageErr))
	}
	return result, err
}

func (c Command) runCommand(ctx context.Context, job *client.Job, usagePath string) (any, error) {
	input, err := json.Marshal(job.Delegation, verbatimOptions)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, stderr := &headBuffer{limit: schemas.MaxCommandBytes, overflow: func() { stop(errTooLong) }}, &tailBuffer{limit: maxMessageBytes}
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Env = append(c.buildEnvironment(job), EnvUsageFile+"="+usagePath)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(append(input, '\n')), stdout, io.MultiWriter(stderr, c.Stderr)
	cmd.WaitDelay = killDelay

	err = procgroup.Run(cmd)
	output := decodeOutput(stdout.kept)
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errTooLong):
		return nil, client.Escalate(errTooLong.Error())
	// The stop signal may arrive after the work is done. If Devir ended the attempt, the exit status may be that signal's.
	case cause != nil && isJSONObject(output) && (errors.Is(cause, client.ErrStopped) || cmd.ProcessState.Success()):
		return output, nil
	case ctx.Err() != nil && err != nil:
		return nil, ctx.Err()
	// ErrWaitDelay: it succeeded, but left a child that kept its output open.
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, convertExitError(err, stderr.String())
	}
	return parseResult(output)
}

// buildEnvironment omits the worker's own trace context, which would join unrelated jobs into one trace.
func (c Command) buildEnvironment(job *client.Job) []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, client.EnvTraceparent+"=") || strings.HasPrefix(v, "TRACESTATE=")
	})
	if job.Traceparent != "" {
		env = append(env, client.EnvTraceparent+"="+job.Traceparent)
	}
	return append(env, client.EnvURL+"="+c.URL, client.EnvToken+"="+job.Token, client.EnvJob+"="+job.ID)
}

func convertExitError(err error, message string) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		switch exit.ExitCode() {
		case ExitDecline:
			return client.Decline(cmp.Or(message, "the command declined the job"))
		case ExitEscalate:
			return client.Escalate(cmp.Or(message, "the command asked for a person"))
		}
	}
	if message == "" {
		return fmt.Errorf("the command failed: %w", err)
	}
	return fmt.Errorf("the command failed (%w): %s", err, message)
}

// decodeOutput decodes stdout by its byte-order mark, which a command has when it prints a file that a Windows tool wrote.
func decodeOutput(stdout []byte) jsontext.Value {
	// The decoders replace invalid input, and return no error.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), stdout)
	return bytes.TrimSpace(text)
}

// parseResult reads the stdout of a command that exited with status 0. Its work was done,
// so invalid output escalates the job: a failure could be retried.
func parseResult(output jsontext.Value) (any, error) {
	switch {
	case len(output) == 0:
		return nil, nil
	case !isJSONObject(output):
		return nil, client.Escalate("the command succeeded, but its stdout is not one JSON object: write only the result there, and logs to stderr. It ended with: " +
			string(output[max(0, len(output)-maxMessageBytes):]))
	}
	return output, nil
}

func isJSONObject(output jsontext.Value) bool {
	return output.Kind() == '{' && output.IsValid(verbatimOptions)
}
