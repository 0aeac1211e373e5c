// Package loopback identifies the hosts to which a secret may be sent without TLS.
package loopback

import "net/netip"

// IsHost reports whether host, which has no port or brackets, is a loopback address or "localhost". It does no DNS lookup.
func IsHost(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return addr.IsLoopback() || host == "localhost"
}
