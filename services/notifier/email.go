package notifier

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"net/textproto"
	"slices"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"

	"github.com/devir-dev/devir/internal/loopback"
	"github.com/devir-dev/devir/internal/org/source"
)

// tlsMode is how a connection to the mail server is encrypted.
type tlsMode string

const (
	startTLS    tlsMode = "starttls"
	implicitTLS tlsMode = "implicit"
	noTLS       tlsMode = "none"
)

const (
	// maxSMTPConnections is Exchange Online's limit for one mailbox.
	maxSMTPConnections = 3
	// authenticationFailed is the SMTP code for refused credentials.
	authenticationFailed = 535
)

// throttlingReplies are the SMTP codes that delay the whole channel. Exchange Online sends 432 past its connection limit.
var throttlingReplies = []int{421, 432}

// emailSender sends plain text only, so that an agent's text is never interpreted as markup.
type emailSender struct {
	host               string
	port               int
	tlsMode            tlsMode
	tlsConfig          *tls.Config
	from               *netmail.Address
	username, password string
	// oauth is nil unless the login is XOAUTH2.
	oauth *accessTokenSource
}

func readEmail(s *configSection, c *Channel) *emailSender {
	m := &emailSender{tlsMode: startTLS}
	c.maxConcurrency = maxSMTPConnections
	if n := s.getRequired("server"); n != nil {
		host, port, _ := net.SplitHostPort(n.Text)
		m.port, _ = strconv.Atoi(port)
		m.host, c.Server = host, n.Text
		if host == "" || strings.ContainsAny(host, "@/ ") || m.port < 1 || m.port > 65535 {
			s.Errorf(n.Line, "write it like `smtp.example.com:587`", "the server is not a host and a port")
		}
	}
	if n := s.getRequired("from"); n != nil {
		var err error
		if m.from, err = netmail.ParseAddress(n.Text); err != nil {
			s.Errorf(n.Line, "write it like `Devir <devir@example.com>`", "%s is not an e-mail address", source.QuoteText(n.Text))
		}
	}
	m.readLogin(s)
	m.readTLS(s)
	return m
}

func (m *emailSender) readLogin(s *configSection) {
	username, password, oauth := s.getOptional("username"), s.getOptional("password"), s.getOptional("oauth")
	credential := cmp.Or(password, oauth)
	switch {
	case password != nil && oauth != nil:
		s.Errorf(password.Line, "keep one of them", "password and oauth are alternatives")
	case username == nil && oauth != nil:
		s.Errorf(oauth.Line, "give the mailbox's address as `username`", "oauth needs a username")
	case (username == nil) != (credential == nil):
		s.Errorf(cmp.Or(username, credential).Line, "give both or neither, or give `oauth` in place of the password", "username and password go together")
	case oauth != nil:
		m.username, m.oauth = s.ReadText(username), readOAuth(s, oauth)
	case password != nil:
		m.username, m.password = s.ReadText(username), s.readSecret(password)
	}
}

func (m *emailSender) readTLS(s *configSection) {
	if m.port == mail.DefaultPortSSL {
		m.tlsMode = implicitTLS
	}
	if n := s.getOptional("tls"); n != nil {
		m.tlsMode = readChoice(s.File, n, startTLS, implicitTLS, noTLS)
		if m.tlsMode == noTLS && m.username != "" && !loopback.IsHost(m.host) {
			s.Errorf(n.Line, "use `starttls` or `implicit`", "the server is beyond loopback, where the password or token would travel in clear")
		}
	}
	m.tlsConfig = &tls.Config{ServerName: m.host, MinVersion: tls.VersionTLS12}
	if n := s.getOptional("ca_file"); n != nil {
		m.tlsConfig.RootCAs = x509.NewCertPool()
		if pem := s.readFile(n); pem != "" && !m.tlsConfig.RootCAs.AppendCertsFromPEM([]byte(pem)) {
			s.Errorf(n.Line, "give a PEM file", "the file named here holds no certificate")
		}
	}
}

func (m *emailSender) sendMessage(ctx context.Context, message *message) (*messageRef, error) {
	email, err := m.buildEmail(message)
	if err != nil {
		return nil, err
	}
	credential := m.password
	if m.oauth != nil {
		credential, err = m.oauth.getToken(ctx)
		if err != nil {
			return nil, err
		}
	}
	ctx, closeConnection := context.WithCancel(ctx)
	defer closeConnection()
	client, err := m.newClient(ctx, credential)
	if err == nil {
		err = client.DialAndSendWithContext(ctx, email)
	}
	if err == nil || email.IsDelivered() {
		// An error at QUIT must not cause a duplicate.
		return nil, nil
	}
	return nil, m.classifyError(err, credential, message.Type == typeTest)
}

// classifyError wraps err in the type that selects the retry policy. A reply to DATA may quote the message,
// so its text is kept only for a test message, which has no delegation's content.
func (m *emailSender) classifyError(err error, credential string, isTest bool) error {
	sendError, _ := errors.AsType[*mail.SendError](err)
	code := sendError.ErrorCode()
	if reply, ok := errors.AsType[*textproto.Error](err); ok {
		code = reply.Code
	}
	if m.oauth != nil {
		if code == authenticationFailed {
			m.oauth.discardToken()
		}
		err = errors.New(strings.ReplaceAll(err.Error(), credential, "[secret]"))
	}
	afterData := sendError != nil && sendError.Reason == mail.ErrSMTPDataClose
	if afterData && !isTest {
		status := strings.TrimSpace(fmt.Sprintf("%d %s", code, sendError.EnhancedStatusCode()))
		err = fmt.Errorf("the server did not accept the message's text (SMTP reply %s); `devir status channels --try` shows its reply to a test message", status)
	}
	switch {
	case slices.Contains(throttlingReplies, code):
		return throttledError{err, defaultThrottleDelay}
	case afterData && code >= 500:
		return contentRejectedError{err}
	}
	return err
}

// newClient returns a client whose connection closes when ctx is done. The library leaves
// it open after a failed login, and ignores ctx once connected.
func (m *emailSender) newClient(ctx context.Context, credential string) (*mail.Client, error) {
	dial, policy := new(net.Dialer).DialContext, mail.NoTLS
	switch m.tlsMode {
	case implicitTLS:
		dial = (&tls.Dialer{Config: m.tlsConfig}).DialContext
	case startTLS:
		policy = mail.TLSMandatory
	}
	options := []mail.Option{
		mail.WithPort(m.port), mail.WithTLSPolicy(policy), mail.WithTLSConfig(m.tlsConfig), mail.WithTimeout(sendTimeout),
		mail.WithDialContextFunc(func(dialCtx context.Context, network, _ string) (net.Conn, error) {
			conn, err := dial(dialCtx, network, net.JoinHostPort(m.host, strconv.Itoa(m.port)))
			if err == nil {
				context.AfterFunc(ctx, func() { conn.Close() })
			}
			return conn, err
		}),
	}
	login := mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin)
	if m.oauth != nil {
		login = mail.WithSMTPAuth(mail.SMTPAuthXOAUTH2)
	}
	if m.username != "" {
		options = append(options, mail.WithUsername(m.username), mail.WithPassword(credential), login)
	}
	return mail.NewClient(m.host, options...)
}

func (m *emailSender) buildEmail(message *message) (*mail.Msg, error) {
	if message.To.Email == "" {
		return nil, fmt.Errorf("%s has no email in org.yaml", message.To.ID)
	}
	email := mail.NewMsg(mail.WithNoDefaultUserAgent())
	email.FromMailAddress(m.from)
	if err := email.To(message.To.Email); err != nil {
		return nil, err
	}
	// A mail client decodes "=?" as an RFC 2047 encoded word, which could hold characters that sanitizeLine never checked.
	email.Subject(strings.ReplaceAll(message.Title, "=?", "= ?"))
	email.SetMessageIDWithValue(message.ID + m.from.Address[strings.LastIndexByte(m.from.Address, '@'):])
	email.SetGenHeader("Auto-Submitted", "auto-generated")
	email.SetBodyString(mail.TypeTextPlain, formatEmailBody(message))
	return email, nil
}

// formatEmailBody puts Devir's link first and indents agents' text, so that it cannot imitate the link or a heading.
func formatEmailBody(m *message) string {
	var b strings.Builder
	switch {
	case m.Link != "":
		fmt.Fprintf(&b, "Open it in Devir: %s\n\n", m.Link)
	case m.SubjectID != "":
		fmt.Fprintf(&b, "Its id in Devir is %s.\n\n", m.SubjectID)
	}
	fmt.Fprintln(&b, cmp.Or(m.Summary, m.Title))
	for _, g := range m.Sections {
		fmt.Fprintf(&b, "\n%s\n  %s\n", g.Heading, strings.Join(g.Lines, "\n  "))
	}
	if m.Digest != nil {
		for _, item := range m.Digest.Items {
			fmt.Fprintf(&b, "\n  %s\n  %s\n", item.Text, cmp.Or(item.Link, item.ID))
		}
		if omitted := m.Digest.describeOmitted(); omitted != "" {
			fmt.Fprintf(&b, "\n%s\n", omitted)
		}
	}
	if m.Truncated {
		fmt.Fprintf(&b, "\n%s\n", truncationNotice)
	}
	return b.String()
}
