package a2a

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/devir-dev/devir/internal/protocol/a2acard"
	"github.com/devir-dev/devir/services/connector"
	"github.com/devir-dev/devir/services/connector/outbound"
)

// A card is cached for its max-age, within minCardTTL and maxCardTTL.
const (
	minCardTTL = time.Second
	maxCardTTL = time.Minute
)

// cachedCard is a client for the interface that the agent card lists, with the card's capabilities. It is immutable once stored.
type cachedCard struct {
	client            *a2aclient.Client
	supportsStreaming bool
	// acceptsJSON is set if the card lists JSON among its default input modes.
	acceptsJSON bool
	// rejectsDataParts is set for a Mastra server, which fails a task whose message has a data part.
	// The input modes alone do not show that: Strands and many other servers list only text, and read data too.
	rejectsDataParts bool
	// url is where the card was found, and etag is its ETag or "".
	url, etag string
	// checkedAt is when the card was last requested. It is requested again ttl later.
	checkedAt time.Time
	ttl       time.Duration
}

func (c *cachedCard) isFresh() bool { return c != nil && time.Since(c.checkedAt) < c.ttl }

// copyWithTTL returns a copy of c that is fresh for ttl from now.
func (c *cachedCard) copyWithTTL(ttl time.Duration) *cachedCard {
	renewed := *c
	renewed.checkedAt, renewed.ttl = time.Now(), ttl
	return &renewed
}

// expireCard makes the next call request the card, unless card has already been replaced.
func (t *Transport) expireCard(card *cachedCard) { t.card.CompareAndSwap(card, card.copyWithTTL(0)) }

// loadCard returns the cached card, and requests it again once it has expired. Its errors are *connector.NotStartedError.
func (t *Transport) loadCard(ctx context.Context) (*cachedCard, error) {
	cached := t.card.Load()
	if cached.isFresh() {
		return cached, nil
	}
	fetchCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	select {
	case t.cardLock <- struct{}{}:
		defer func() { <-t.cardLock }()
	case <-fetchCtx.Done():
		return nil, &connector.NotStartedError{Err: fmt.Errorf("waiting for its card: %w", fetchCtx.Err()), Retryable: true}
	}
	cached = t.card.Load()
	if cached.isFresh() {
		return cached, nil
	}
	card, err := t.fetchCard(fetchCtx, cached)
	if err != nil {
		cause, isClassified := errors.AsType[*connector.NotStartedError](err)
		isRetryable := !isClassified || cause.Retryable
		if cached == nil || !isRetryable || ctx.Err() != nil {
			return nil, &connector.NotStartedError{Err: fmt.Errorf("reading its card: %w", err), Retryable: isRetryable}
		}
		// An outage of the card's server must not interrupt an agent that still answers.
		card = cached.copyWithTTL(maxCardTTL)
	}
	t.card.Store(card)
	return card, nil
}

// fetchCard returns the card at the first of its URLs that does not answer 404. cached may be nil.
func (t *Transport) fetchCard(ctx context.Context, cached *cachedCard) (card *cachedCard, err error) {
	for _, cardURL := range a2acard.ListURLs(t.remote.URL, t.remote.Card) {
		card, err = t.fetchCardAt(ctx, cardURL, cached)
		if !errors.Is(err, errNotFound) {
			break
		}
	}
	return card, err
}

func (t *Transport) fetchCardAt(ctx context.Context, cardURL string, cached *cachedCard) (*cachedCard, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, cardURL, nil)
	if err != nil {
		return nil, err
	}
	// Without this header a server of both versions may list only its 0.3 interface.
	req.Header.Set(a2a.SvcParamVersion, string(a2a.Version))
	isConditional := cached != nil && cached.url == cardURL && cached.etag != ""
	if isConditional {
		req.Header.Set("If-None-Match", cached.etag)
	}
	resp, err := t.http.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	ttl := parseCardTTL(resp.Header.Get("Cache-Control"))
	switch {
	case resp.StatusCode == http.StatusNotModified && isConditional:
		return cached.copyWithTTL(ttl), nil
	case resp.StatusCode == http.StatusNotFound:
		return nil, errNotFound
	case resp.StatusCode != http.StatusOK:
		return nil, outbound.DescribeStatus(resp.StatusCode)
	}
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	card, err := t.parseCard(ctx, body, cardURL)
	if err != nil {
		return nil, err
	}
	card.url, card.etag = cardURL, resp.Header.Get("ETag")
	return card.copyWithTTL(ttl), nil
}

func parseCardTTL(cacheControl string) time.Duration {
	ttl := maxCardTTL
	for directive := range strings.SplitSeq(strings.ToLower(cacheControl), ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(directive), "=")
		seconds, err := strconv.ParseUint(value, 10, 32)
		switch {
		case name == "no-cache", name == "no-store":
			return minCardTTL
		case name == "max-age" && err == nil:
			ttl = min(ttl, time.Duration(seconds)*time.Second)
		}
	}
	return max(ttl, minCardTTL)
}

// parseCard returns a client for the newest version of A2A that the card lists.
func (t *Transport) parseCard(ctx context.Context, body []byte, cardURL string) (*cachedCard, error) {
	card, err := a2acard.Parse(body, cardURL)
	if err != nil {
		return nil, err
	}
	card.SupportedInterfaces = t.selectInterfaces(card.SupportedInterfaces, cardURL)
	client, err := a2aclient.NewFromCard(ctx, card, a2aclient.WithDefaultsDisabled(), a2aclient.WithJSONRPCTransport(t.http),
		a2aclient.WithRESTTransport(t.http), a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{Client: t.http}))
	if err != nil {
		return nil, newRejectedError("it has no interface for A2A 1.0 (JSONRPC or HTTP+JSON) or 0.3 (JSONRPC) at %s, and Devir calls no other host", t.origin)
	}
	acceptsJSON := slices.Contains(card.DefaultInputModes, "application/json")
	return &cachedCard{
		client: client, supportsStreaming: card.Capabilities.Streaming, acceptsJSON: acceptsJSON,
		rejectsDataParts: !acceptsJSON && card.Provider != nil && card.Provider.Org == "Mastra",
	}, nil
}

// selectInterfaces returns the listed interfaces that Devir may call: those at the agent's origin. A card at another
// origin may only name the agent's URL or a path under it, since it would otherwise choose where the credential is used.
//
// If there are none and org.yaml names the card, the agent's URL replaces that of each interface. A server
// behind a proxy often lists its own listening address.
func (t *Transport) selectInterfaces(listed []*a2a.AgentInterface, cardURL string) []*a2a.AgentInterface {
	scope := t.origin + "/"
	if !strings.HasPrefix(normalizeURL(cardURL), scope) {
		scope = normalizeURL(t.remote.URL)
	}
	selected := slices.DeleteFunc(slices.Clone(listed), func(i *a2a.AgentInterface) bool { return !strings.HasPrefix(normalizeURL(i.URL), scope) })
	if len(selected) > 0 || t.remote.Card == "" {
		return selected
	}
	for _, i := range listed {
		i.URL = t.remote.URL
	}
	return listed
}

// normalizeURL returns the origin and the cleaned path of rawURL, with a trailing slash, or "" if rawURL is invalid.
func normalizeURL(rawURL string) string {
	u, err := url.Parse(rawURL)
	if err != nil {
		return ""
	}
	return outbound.FormatOrigin(u) + strings.TrimSuffix(path.Clean("/"+u.Path), "/") + "/"
}
