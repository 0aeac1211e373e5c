package client_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// flakyTransport fails the first failureCount calls, each after delay, and then replies.
type flakyTransport struct {
	client.Transport
	failureCount int
	delay        time.Duration
}

func (s *flakyTransport) Send(ctx context.Context, _ client.Message) ([]byte, error) {
	s.failureCount--
	if s.failureCount < 0 {
		return []byte(`{"id":"d","state":"completed"}`), nil
	}
	select {
	case <-time.After(s.delay):
	case <-ctx.Done():
	}
	return nil, errors.New("connection lost")
}

func TestWaitResetsRetryTimeoutAfterLongPoll(t *testing.T) {
	for name, c := range map[string]struct {
		delay        time.Duration
		expectedCode schemas.ErrorCode
	}{
		"each long poll runs before it fails": {20 * time.Second, ""},
		"each call fails early":               {2 * time.Second, schemas.CodeUnavailable},
		"each call times out":                 {time.Hour, schemas.CodeUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				transport := &flakyTransport{failureCount: 50, delay: c.delay}
				_, err := client.NewWithTransport(transport, "a", client.DefaultRetryTimeout).Wait(t.Context(), "d")
				if c.expectedCode == "" {
					expect.NoError(t, err)
				}
				expect.Equal(t, "error code", client.CodeOf(err), c.expectedCode)
			})
		})
	}
}

// failingTransport fails every call with transientErr until the time recoversAt, and then with finalErr.
type failingTransport struct {
	client.Transport
	recoversAt             time.Time
	transientErr, finalErr error
}

func (s failingTransport) Send(context.Context, client.Message) ([]byte, error) {
	if time.Now().Before(s.recoversAt) {
		return nil, s.transientErr
	}
	return nil, s.finalErr
}

func TestFollowingEventsReportsRetriesAndStopsOnPermanentError(t *testing.T) {
	for name, c := range map[string]struct{ transientErr, finalErr error }{
		"revoked token":         {errors.New("connection lost"), schemas.Errorf(schemas.CodeUnauthenticated, "revoked")},
		"lost role":             {schemas.Errorf(schemas.CodeSlowDown, "busy"), schemas.Errorf(schemas.CodeForbidden, "not an auditor")},
		"untrusted certificate": {errors.New("connection lost"), &tls.CertificateVerificationError{Err: x509.UnknownAuthorityError{}}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				transport := failingTransport{recoversAt: time.Now().Add(75 * time.Second), transientErr: c.transientErr, finalErr: c.finalErr}
				var causes []error
				options := client.EventsOptions{Follow: true, OnRetry: func(cause error) { causes = append(causes, cause) }}
				_, err := client.Collect(client.NewWithTransport(transport, "a", client.DefaultRetryTimeout).ReadEvents(ctx, options), 0)
				expect.Equal(t, "error is finalErr", errors.Is(err, c.finalErr), true)
				expect.Equal(t, "OnRetry call count", len(causes), 3)
				expect.Equal(t, "first cause", causes[0], c.transientErr)
			})
		})
	}
}
