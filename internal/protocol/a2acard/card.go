// Package a2acard locates and parses the agent cards of A2A 1.0, 0.3 and 0.2 servers.
package a2acard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

const (
	// WellKnownPath is the path of the card under an agent's URL.
	WellKnownPath = "/.well-known/agent-card.json"
	// LegacyWellKnownPath is that path before A2A 0.3.
	LegacyWellKnownPath = "/.well-known/agent.json"
	// LegacyVersion is the version of every interface that a card lists outside supportedInterfaces.
	// For the methods that Devir calls, 0.2 has the same wire format.
	LegacyVersion a2a.ProtocolVersion = "0.3"
)

// ListURLs returns the URLs of an agent's card, each to be tried if the previous one answers 404. cardURL may be "".
func ListURLs(agentURL, cardURL string) []string {
	switch {
	case cardURL != "":
		return []string{cardURL}
	case strings.HasSuffix(agentURL, ".json"):
		return []string{agentURL}
	}
	base := strings.TrimSuffix(agentURL, "/")
	return []string{base + WellKnownPath, base + LegacyWellKnownPath}
}

// document holds the members of a card that Devir reads. The SDK's parsers are not used, since they reject a card for
// security schemes that Devir ignores, and find no interface in a 0.3 card that omits the optional preferredTransport.
type document struct {
	Name, Description, Version            string
	Provider                              *a2a.AgentProvider
	Capabilities                          struct{ Streaming bool }
	DefaultInputModes, DefaultOutputModes []string
	Skills                                []struct {
		ID, Name, Description                   string
		Tags, Examples, InputModes, OutputModes []string
	}
	SupportedInterfaces []a2a.AgentInterface
	// The remaining members exist only before A2A 1.0.
	URL                  string
	PreferredTransport   a2a.TransportProtocol
	AdditionalInterfaces []struct {
		URL       string
		Transport a2a.TransportProtocol
	}
}

// Parse returns a card of any version in the form of 1.0, without its security members.
// It resolves each interface's URL against cardURL, from which body was fetched, and drops an interface without a valid one.
func Parse(body []byte, cardURL string) (*a2a.AgentCard, error) {
	base, err := url.Parse(cardURL)
	if err != nil {
		return nil, err
	}
	var d document
	if err := json.Unmarshal(body, &d); err != nil {
		return nil, fmt.Errorf("the reply is not an A2A agent card: %w", err)
	}
	card := &a2a.AgentCard{
		Name: d.Name, Description: d.Description, Version: d.Version, Capabilities: a2a.AgentCapabilities{Streaming: d.Capabilities.Streaming},
		DefaultInputModes: d.DefaultInputModes, DefaultOutputModes: d.DefaultOutputModes, Provider: d.Provider,
	}
	for _, s := range d.Skills {
		card.Skills = append(card.Skills, a2a.AgentSkill{
			ID: s.ID, Name: s.Name, Description: s.Description, Tags: s.Tags, Examples: s.Examples, InputModes: s.InputModes, OutputModes: s.OutputModes,
		})
	}
	for _, listed := range d.listInterfaces() {
		resolved, err := base.Parse(listed.URL)
		if err == nil && listed.URL != "" {
			listed.URL, listed.ProtocolBinding = resolved.String(), a2a.TransportProtocol(strings.ToUpper(string(listed.ProtocolBinding)))
			card.SupportedInterfaces = append(card.SupportedInterfaces, &listed)
		}
	}
	return card, nil
}

// listInterfaces ignores the card's top-level protocolVersion, in which servers also put their own version.
func (d *document) listInterfaces() []a2a.AgentInterface {
	interfaces := append([]a2a.AgentInterface{}, d.SupportedInterfaces...)
	interfaces = append(interfaces, a2a.AgentInterface{
		URL: d.URL, ProtocolBinding: cmp.Or(d.PreferredTransport, a2a.TransportProtocolJSONRPC), ProtocolVersion: LegacyVersion,
	})
	for _, additional := range d.AdditionalInterfaces {
		interfaces = append(interfaces, a2a.AgentInterface{URL: additional.URL, ProtocolBinding: additional.Transport, ProtocolVersion: LegacyVersion})
	}
	return interfaces
}
