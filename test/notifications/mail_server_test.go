package notifications

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http/httptest"
	"net/mail"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

type receivedEmail struct {
	to            []string
	header        mail.Header
	subject, body string
}

// mailServer is a real SMTP server that requires authentication.
type mailServer struct {
	recorder[receivedEmail]
	address, caFile string
	loginCount      atomic.Int32
	// unknownAddresses holds the addresses that it refuses.
	unknownAddresses sync.Map
	// accessToken, if set, turns passwords off and is the one token that XOAUTH2 accepts.
	accessToken atomic.Pointer[string]
	// onData, if set, runs after DATA, and its error is the reply.
	onData atomic.Pointer[func() error]
}

// newMailServer takes the TLS mode: starttls, implicit or none.
func newMailServer(t *testing.T, tlsMode string) *mailServer {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	// This server is started only for its certificate, which is valid for loopback.
	tlsServer := httptest.NewTLSServer(nil)
	tlsServer.Close()
	m := &mailServer{address: listener.Addr().String(), caFile: filepath.Join(t.TempDir(), "ca.pem")}
	writeFile(t, filepath.Dir(m.caFile), "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: tlsServer.Certificate().Raw})))
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &mailSession{server: m}, nil }))
	server.ErrorLog = log.New(io.Discard, "", 0)
	switch config := (&tls.Config{Certificates: tlsServer.TLS.Certificates}); tlsMode {
	case "starttls":
		server.TLSConfig = config
	case "implicit":
		listener = tls.NewListener(listener, config)
	default:
		server.AllowInsecureAuth = true
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return m
}

// formatChannel returns a configuration entry named mail for this server.
func (m *mailServer) formatChannel(extraKeys string) string {
	return fmt.Sprintf(`mail: {type: email, server: %q, from: Devir <devir@example.com>, username: devir, password: {file: password}, ca_file: %q, %s}`, m.address, m.caFile, extraKeys)
}

func (m *mailServer) waitForEmail(t *testing.T, to, subject string) receivedEmail {
	t.Helper()
	return m.waitForMatch(t, to+" has mail about "+subject, func(email receivedEmail) bool { return email.to[0] == to && strings.Contains(email.subject, subject) })
}

type mailSession struct {
	server   *mailServer
	loggedIn bool
	to       []string
}

func (*mailSession) AuthMechanisms() []string { return []string{sasl.Plain, "XOAUTH2"} }
func (*mailSession) Logout() error            { return nil }
func (s *mailSession) Reset()                 { s.to = nil }

// Next implements sasl.Server for XOAUTH2.
func (s *mailSession) Next(response []byte) (challenge []byte, done bool, err error) {
	s.loggedIn = string(response) == "user=devir@example.com\x01auth=Bearer "+*s.server.accessToken.Load()+"\x01\x01"
	if !s.loggedIn {
		return nil, true, &smtp.SMTPError{Code: 535, Message: fmt.Sprintf("Authentication unsuccessful for %q", response)}
	}
	return nil, true, nil
}

func (s *mailSession) Auth(mechanism string) (sasl.Server, error) {
	if s.server.accessToken.Load() != nil {
		if mechanism != "XOAUTH2" {
			return nil, &smtp.SMTPError{Code: 535, Message: "basic authentication is disabled"}
		}
		return s, nil
	}
	return sasl.NewPlainServer(func(_, username, password string) error {
		s.server.loginCount.Add(1)
		s.loggedIn = username == "devir" && password == secrets["password"]
		if !s.loggedIn {
			return errors.New("the password is not " + password)
		}
		return nil
	}), nil
}

func (s *mailSession) Mail(string, *smtp.MailOptions) error {
	if !s.loggedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	if _, unknown := s.server.unknownAddresses.Load(to); unknown {
		return &smtp.SMTPError{Code: 550, Message: "no such mailbox"}
	}
	s.to = append(s.to, to)
	return nil
}

// spamWord is a word for which the server refuses a message.
const spamWord = "jackpot"

func (s *mailSession) Data(r io.Reader) error {
	message, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	body, bodyErr := io.ReadAll(quotedprintable.NewReader(message.Body))
	subject, err := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	if err = errors.Join(err, bodyErr); err != nil {
		return err
	}
	if onData := s.server.onData.Load(); onData != nil {
		if err := (*onData)(); err != nil {
			return err
		}
	}
	if strings.Contains(string(body), spamWord) {
		return &smtp.SMTPError{Code: 554, Message: "we take no mail about a " + spamWord}
	}
	s.server.addItem(receivedEmail{s.to, message.Header, subject, string(body)})
	return nil
}
