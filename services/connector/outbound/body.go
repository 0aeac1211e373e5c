package outbound

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
)

// MaxReplyBytes bounds a reply or a stream, after decompression. It leaves room for a task's history beside the largest result.
const MaxReplyBytes = 4 << 20

// ErrReplyTooLarge is the error for a reply over MaxReplyBytes.
var ErrReplyTooLarge = fmt.Errorf("its reply is over %d MiB", MaxReplyBytes>>20)

// Body is the body of a response of a RoundTripper. Secret is redacted from what it yields.
type Body struct {
	io.ReadCloser
	// Secret is the token that the request was sent with, or "". It is for redacting text that a transport assembles from several parts.
	Secret string
}

// RedactSecret replaces each occurrence of secret in text, also with its slashes escaped as in JSON. secret may be empty.
func RedactSecret(text, secret string) string {
	const replacement = "[credential]"
	if secret == "" {
		return text
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, secret, replacement), strings.ReplaceAll(secret, "/", `\/`), replacement)
}

// wrapBody replaces resp.Body with a *Body. It reads the whole reply, unless that is an event stream.
func wrapBody(resp *http.Response, secret string) error {
	bounded := http.MaxBytesReader(nil, resp.Body, MaxReplyBytes)
	if strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream") {
		resp.Body = &Body{&streamReader{Closer: bounded, lines: bufio.NewReader(bounded), secret: secret}, secret}
		return nil
	}
	defer bounded.Close()
	data, err := io.ReadAll(bounded)
	if err != nil {
		return describeReadError(err, secret)
	}
	if secret != "" {
		data = []byte(RedactSecret(string(data), secret))
	}
	resp.Body, resp.ContentLength = &Body{io.NopCloser(bytes.NewReader(data)), secret}, int64(len(data))
	return nil
}

// streamReader redacts an event stream line by line. A token contains no line break.
type streamReader struct {
	io.Closer
	lines  *bufio.Reader
	secret string
	// pending is the unread part of the current line, and err the error that follows it.
	pending string
	err     error
}

func (r *streamReader) Read(buffer []byte) (int, error) {
	if r.pending == "" && r.err == nil {
		r.pending, r.err = r.lines.ReadString('\n')
		r.pending = RedactSecret(r.pending, r.secret)
		if r.err != nil && !errors.Is(r.err, io.EOF) {
			r.pending, r.err = "", describeReadError(r.err, r.secret)
		}
	}
	if r.pending == "" {
		return 0, r.err
	}
	byteCount := copy(buffer, r.pending)
	r.pending = r.pending[byteCount:]
	return byteCount, nil
}

// describeReadError explains why a reply could not be read. net/http quotes a malformed reply, which may contain secret.
func describeReadError(err error, secret string) error {
	_, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	switch redacted := RedactSecret(err.Error(), secret); {
	case isTooLarge:
		return ErrReplyTooLarge
	case redacted != err.Error():
		return errors.New(redacted)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return errors.New("it closed the connection before its reply was complete")
	}
	return err
}
