package mcptool

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/internal/procgroup"
)

const (
	// exitTimeout is how long a server has to exit after its stdin is closed, and then after SIGTERM.
	exitTimeout = 2 * time.Second
	// invalidOutputTimeout is how long a request waits after a line on stdout that is not a message. That
	// line may be a log entry, or else the damaged response.
	invalidOutputTimeout = 5 * time.Second
	// maxQuotedBytes bounds the stderr that the error of a handshake quotes.
	maxQuotedBytes = 500
)

// process is a running stdio server.
type process struct {
	stdin io.WriteCloser
	// messages has the lines of stdout that are JSON-RPC messages.
	messages *io.PipeReader
	// exited is closed once exitErr is set, which is never to nil.
	exited  chan struct{}
	exitErr error
	stderr  *stderrTail
}

// startProcess runs server.Command until ctx ends. It calls onInvalidOutput for each line of stdout that is not a message.
func startProcess(ctx context.Context, server Server, onInvalidOutput func(error)) *process {
	killCtx, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(killCtx, server.Command[0], server.Command[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(strings.ToUpper(variable), "DEVIR_") })
	stdout, stdoutWriter := io.Pipe()
	messages, messageWriter := io.Pipe()
	p := &process{messages: messages, exited: make(chan struct{}), stderr: &stderrTail{next: cmp.Or(server.Stderr, io.Discard)}}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdoutWriter, p.stderr, exitTimeout
	stdin, err := cmd.StdinPipe()
	if err != nil {
		_, stdin = io.Pipe()
		_ = stdin.Close() // Writes fail, and explainFailure gives err.
	}
	p.stdin = stdin
	go func() {
		defer kill()
		if err == nil {
			err = procgroup.Run(cmd)
		}
		p.exitErr = fmt.Errorf("the server exited (%w)", cmp.Or(err, errors.New("exit status 0")))
		close(p.exited)
		_ = stdoutWriter.Close()
	}()
	go func() {
		messageWriter.CloseWithError(p.filterMessages(stdout, messageWriter, onInvalidOutput))
		_ = stdout.Close()
	}()
	context.AfterFunc(ctx, func() {
		_ = stdin.Close()
		time.AfterFunc(exitTimeout, kill)
	})
	return p
}

// These errors reach a job's requester. They quote no output, which may belong to another job.
var (
	errLineTooLong   = fmt.Errorf("the server wrote a line of more than %d MiB", MaxMessageBytes>>20)
	errInvalidOutput = errors.New("the server wrote a line that is not a JSON-RPC message, and no reply")
)

// filterMessages copies the messages of stdout to out, and its other lines to stderr.
func (p *process) filterMessages(stdout io.Reader, out io.Writer, onInvalidOutput func(error)) error {
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, MaxMessageBytes)
	for lines.Scan() {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		_, err := jsonrpc.DecodeMessage(line)
		if err != nil {
			fmt.Fprintf(p.stderr, "%s\n", line)
			onInvalidOutput(errInvalidOutput)
			continue
		}
		_, err = out.Write(slices.Concat(line, []byte("\n")))
		if err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errLineTooLong
	}
	return lines.Err()
}

func (p *process) newTransport() mcp.Transport {
	return &mcp.IOTransport{Reader: p.messages, Writer: p.stdin, MaxLineLength: -1} // filterMessages bounds the lines.
}

// explainFailure returns exitErr if the process exits within exitTimeout, unless err itself is the reason.
func (p *process) explainFailure(err error) error {
	if _, isReply := errors.AsType[*jsonrpc.Error](err); isReply || errors.Is(err, errLineTooLong) || errors.Is(err, context.Canceled) {
		return err
	}
	select {
	case <-p.exited:
		return p.exitErr
	case <-time.After(exitTimeout):
		return err
	}
}

func (p *process) waitForExit() {
	_ = p.messages.Close() // Unread output must not block the exit.
	<-p.exited
}

// stderrTail copies to next, and keeps the last maxQuotedBytes.
type stderrTail struct {
	mu   sync.Mutex
	next io.Writer
	kept []byte
}

func (t *stderrTail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, data...)
	t.kept = t.kept[max(0, len(t.kept)-maxQuotedBytes):]
	_, _ = t.next.Write(data) // A failing log must not stop the server.
	return len(data), nil
}

func (t *stderrTail) describe() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if tail := bytes.TrimSpace(t.kept); len(tail) > 0 {
		return fmt.Sprintf(", and its stderr ended with %q", tail)
	}
	return ""
}
