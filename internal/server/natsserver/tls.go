package natsserver

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
)

// TLS names the PEM files of a server's certificate. The zero value means no TLS.
type TLS struct {
	Cert, Key string
	// CA is the certificate that signed Cert. If it is empty, Devir's own connections trust Cert itself.
	CA string
}

// IsEnabled reports whether there is a certificate.
func (t TLS) IsEnabled() bool { return t.Cert != "" }

// TrustedCAPath is the file that Devir's own connections trust, or "".
func (t TLS) TrustedCAPath() string { return cmp.Or(t.CA, t.Cert) }

// LoadCertificate reads the certificate and its key.
func (t TLS) LoadCertificate() (tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(t.Cert, t.Key)
	if err != nil {
		return certificate, fmt.Errorf("reading the TLS certificate and key: %w", err)
	}
	return certificate, nil
}

// BuildURL returns the URL of a server at the host:port listen, with secureScheme if TLS is enabled. For a wildcard
// address the host is 127.0.0.1, or the certificate's first DNS name if the certificate does not cover that.
func (t TLS) BuildURL(plainScheme, secureScheme, listen string) (string, error) {
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		return "", err
	}
	addr, _ := netip.ParseAddr(host)
	isWildcard := host == "" || addr.IsUnspecified()
	if isWildcard {
		host = "127.0.0.1"
	}
	if !t.IsEnabled() {
		return plainScheme + "://" + net.JoinHostPort(host, port), nil
	}
	certificate, err := t.LoadCertificate()
	if err != nil {
		return "", err
	}
	if names := certificate.Leaf.DNSNames; isWildcard && len(names) > 0 && certificate.Leaf.VerifyHostname(host) != nil {
		host = names[0]
	}
	if err := certificate.Leaf.VerifyHostname(host); err != nil {
		return "", fmt.Errorf("%w: listen on a name that the certificate has, or add this one to it", err)
	}
	return secureScheme + "://" + net.JoinHostPort(host, port), nil
}
