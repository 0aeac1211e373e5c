package client

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/schemas"
)

// Error is the reason why a command or read failed. Nothing was stored, except that the outcome of CodeUnavailable is unknown:
// repeat the call with the same Key to learn it.
type Error = schemas.Error

// ErrClosed is the error of a call on a closed Client.
var ErrClosed = errors.New("the connection to Devir is closed")

var errUnreachable = errors.New("the server is unreachable")

// CodeOf returns the code of the Error in err's chain, or "" if there is none.
func CodeOf(err error) schemas.ErrorCode {
	if apiErr, ok := errors.AsType[*Error](err); ok {
		return apiErr.Code
	}
	return ""
}

func (c *Client) newUnauthenticatedError() error {
	return schemas.Errorf(schemas.CodeUnauthenticated,
		"%s refused the token of %s, which is unknown or revoked (or no gateway is running): get a new one with `devir token issue`",
		c.config.URL, c.id)
}

// isRetryable reports whether the same call may succeed later.
func isRetryable(err error) bool {
	return CodeOf(err) == schemas.CodeUnavailable || CodeOf(err) == schemas.CodeSlowDown
}

// isPermanent reports whether Devir has rejected a call, and would reject a retry.
func isPermanent(err error) bool { return CodeOf(err) != "" && !isRetryable(err) }

// findCertificateError returns the failure to verify the server's certificate in err's chain, or nil.
func findCertificateError(err error) *tls.CertificateVerificationError {
	certificateErr, _ := errors.AsType[*tls.CertificateVerificationError](err)
	return certificateErr
}

func newEncodeError(verb schemas.Verb, err error) error {
	return schemas.Errorf(schemas.CodeMalformed, "cannot encode the %s as JSON: %v", verb, err)
}

// newRetriesExhaustedError returns the error of a call whose last attempt failed with last.
func (c *Client) newRetriesExhaustedError(last error) error {
	cause, next := "did not answer in time", "check its log, then try again"
	connectionErr := last
	if t, overNATS := c.transport.(*natsTransport); overNATS {
		connectionErr = t.conn.LastError()
	}
	switch certificateErr := findCertificateError(connectionErr); {
	case errors.Is(connectionErr, nats.ErrAuthorization):
		return c.newUnauthenticatedError()
	case certificateErr != nil:
		return fmt.Errorf("%w: %w", schemas.Errorf(schemas.CodeUnavailable, "the certificate of %s is not trusted, so check it and %s", c.config.URL, EnvCA), certificateErr)
	case isRetryable(last):
		return last
	case errors.Is(last, errUnreachable):
		cause, next = "is unreachable", "check that it is running, then try again"
	case errors.Is(last, nats.ErrNoResponders):
		cause, next = "has no gateway", "start one with `devir run gateway`, then try again"
	}
	return schemas.Errorf(schemas.CodeUnavailable, "Devir at %s %s, after retries for %s: %s", cmp.Or(c.config.URL, "this gateway"), cause, c.config.Patience, next)
}
