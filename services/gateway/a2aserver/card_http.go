package a2aserver

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/protocol/httpwire"
)

// cardMaxAgeSeconds is how long a client may use a card before it revalidates it.
const cardMaxAgeSeconds = 60

// newCardHandler serves the public card to a request without a token, since most clients fetch the card before they authenticate.
func newCardHandler(authenticated http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			authenticated.ServeHTTP(w, r)
			return
		}
		writeCard(w, r, "public", newPublicCard(r.PathValue("agent"), getBaseURL(r), "Send your Devir token to see the skills that you may ask for."))
	})
}

func serveAuthenticatedCard(w http.ResponseWriter, r *http.Request) {
	card, err := getRequestContext(r.Context()).buildCard(r.Context())
	if err != nil {
		httpwire.WriteError(w, err)
		return
	}
	writeCard(w, r, "private", card)
}

// writeCard answers 304 if r's If-None-Match has the card's ETag. That is a digest of the body, so it is the same at
// every gateway, and reveals no change that the caller cannot see. cacheScope is the directive "public" or "private".
func writeCard(w http.ResponseWriter, r *http.Request, cacheScope string, card *a2a.AgentCard) {
	body, err := json.Marshal(newDualVersionCard(card))
	if err != nil {
		httpwire.WriteError(w, err)
		return
	}
	digest := sha256.Sum256(body)
	header := w.Header()
	header.Set("Content-Type", modeJSON)
	header.Set("ETag", fmt.Sprintf(`"%x"`, digest[:16]))
	header.Set("Cache-Control", fmt.Sprintf("%s, max-age=%d", cacheScope, cardMaxAgeSeconds))
	header.Add("Vary", "Authorization, X-Forwarded-Proto")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
}

// dualVersionCard is an A2A 1.0 card with the members that 0.3 requires. The SDK's own
// union of the two is not used, since 1.0 resolvers reject its form of a security scheme.
type dualVersionCard struct {
	*a2a.AgentCard
	URL                               string                       `json:"url"`
	ProtocolVersion                   string                       `json:"protocolVersion"`
	PreferredTransport                a2a.TransportProtocol        `json:"preferredTransport"`
	SupportsAuthenticatedExtendedCard bool                         `json:"supportsAuthenticatedExtendedCard"`
	Security                          []map[string][]string        `json:"security"`
	SecuritySchemes                   map[string]dualVersionScheme `json:"securitySchemes"`
}

// dualVersionScheme is an HTTP security scheme, in Type and Scheme for A2A 0.3, and in HTTPAuth for 1.0.
type dualVersionScheme struct {
	Type     string                     `json:"type"`
	Scheme   string                     `json:"scheme"`
	HTTPAuth a2a.HTTPAuthSecurityScheme `json:"httpAuthSecurityScheme"`
}

func newDualVersionCard(card *a2a.AgentCard) dualVersionCard {
	return dualVersionCard{
		AgentCard: card, URL: card.SupportedInterfaces[0].URL, ProtocolVersion: "0.3.0", PreferredTransport: a2a.TransportProtocolJSONRPC,
		SupportsAuthenticatedExtendedCard: card.Capabilities.ExtendedAgentCard,
		Security:                          []map[string][]string{{bearerScheme: {}}},
		SecuritySchemes:                   map[string]dualVersionScheme{bearerScheme: {Type: "http", Scheme: bearerAuth.Scheme, HTTPAuth: bearerAuth}},
	}
}
