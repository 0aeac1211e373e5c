package state

import (
	"cmp"
	"encoding/json/v2"
	"strings"
	"time"

	"github.com/google/btree"

	"github.com/devir-dev/devir/schemas"
)

// TokenSet is an immutable set of tokens, keyed by the hash of the secret. The zero value is empty.
// A changed copy shares its nodes with the original, so a change takes logarithmic time.
// Its JSON form is an object from hash to token.
type TokenSet struct {
	byHash, byHolder *btree.BTreeG[*storedToken]
	// byExpiry has only the console's links and sessions.
	byExpiry *btree.BTreeG[*storedToken]
}

type storedToken struct {
	hash string
	schemas.Token
}

// clone returns a copy that insert and remove may change. Only the owner of the State may call it.
func (s TokenSet) clone() TokenSet {
	if s.byHash != nil {
		return TokenSet{s.byHash.Clone(), s.byHolder.Clone(), s.byExpiry.Clone()}
	}
	const degree = 8
	return TokenSet{
		byHash: btree.NewG(degree, func(a, b *storedToken) bool { return a.hash < b.hash }),
		byHolder: btree.NewG(degree, func(a, b *storedToken) bool {
			return cmp.Or(cmp.Compare(a.For, b.For), a.Issued.Compare(b.Issued), cmp.Compare(a.hash, b.hash)) < 0
		}),
		byExpiry: btree.NewG(degree, func(a, b *storedToken) bool {
			return cmp.Or(a.Expires.Compare(b.Expires), cmp.Compare(a.hash, b.hash)) < 0
		}),
	}
}

func (s TokenSet) insert(hash string, token schemas.Token) {
	s.remove(hash)
	stored := &storedToken{hash, token}
	s.byHash.ReplaceOrInsert(stored)
	s.byHolder.ReplaceOrInsert(stored)
	if token.Use != "" {
		s.byExpiry.ReplaceOrInsert(stored)
	}
}

func (s TokenSet) remove(hash string) {
	stored, found := s.byHash.Delete(&storedToken{hash: hash})
	if found {
		s.byHolder.Delete(stored)
		s.byExpiry.Delete(stored)
	}
}

// withIssued adds token. It removes the token with the hash spent, and the links and sessions that expired before now.
func (s TokenSet) withIssued(hash string, token schemas.Token, spent string, now time.Time) TokenSet {
	next := s.clone()
	next.insert(hash, token)
	next.remove(spent)
	for {
		oldest, found := next.byExpiry.Min()
		if !found || !oldest.Expires.Before(now) {
			return next
		}
		next.remove(oldest.hash)
	}
}

func (s TokenSet) withoutIDs(ids []string) TokenSet {
	next := s.clone()
	for _, id := range ids {
		for _, stored := range s.findByID(id) {
			next.remove(stored.hash)
		}
	}
	return next
}

func (s TokenSet) withoutHolders(holders []string) TokenSet {
	next := s.clone()
	for _, holder := range holders {
		for _, stored := range s.findByHolder(holder) {
			next.remove(stored.hash)
		}
	}
	return next
}

// findByID relies on an id being a prefix of the hash.
func (s TokenSet) findByID(id string) []*storedToken {
	return collectTokens(s.byHash, &storedToken{hash: id}, func(t *storedToken) bool { return strings.HasPrefix(t.hash, id) && t.ID == id })
}

func (s TokenSet) findByHolder(holder string) []*storedToken {
	return collectTokens(s.byHolder, &storedToken{For: holder}, func(t *storedToken) bool { return t.For == holder })
}

// collectTokens returns the consecutive items of tree, from the first that is not before start, that match.
func collectTokens(tree *btree.BTreeG[*storedToken], start *storedToken, matches func(*storedToken) bool) (found []*storedToken) {
	if tree == nil {
		return nil
	}
	tree.AscendGreaterOrEqual(start, func(t *storedToken) bool {
		if !matches(t) {
			return false
		}
		found = append(found, t)
		return true
	})
	return found
}

func toTokens(stored []*storedToken) []schemas.Token {
	tokens := make([]schemas.Token, len(stored))
	for i, t := range stored {
		tokens[i] = t.Token
	}
	return tokens
}

// Get returns the token whose secret has this hash.
func (s TokenSet) Get(hash string) (token schemas.Token, found bool) {
	if s.byHash == nil {
		return token, false
	}
	stored, found := s.byHash.Get(&storedToken{hash: hash})
	if !found {
		return token, false
	}
	return stored.Token, true
}

// ListByID returns the tokens with this id: none or one, unless two hashes share a prefix.
func (s TokenSet) ListByID(id string) []schemas.Token { return toTokens(s.findByID(id)) }

// ListByHolder returns holder's tokens, oldest first.
func (s TokenSet) ListByHolder(holder string) []schemas.Token {
	return toTokens(s.findByHolder(holder))
}

// ListAll returns every token, ordered by holder and then by age.
func (s TokenSet) ListAll() []schemas.Token { return toTokens(s.findAll()) }

func (s TokenSet) findAll() []*storedToken {
	return collectTokens(s.byHolder, &storedToken{}, func(*storedToken) bool { return true })
}

// ToMap returns the tokens by hash.
func (s TokenSet) ToMap() map[string]schemas.Token {
	tokens := map[string]schemas.Token{}
	for _, stored := range s.findAll() {
		tokens[stored.hash] = stored.Token
	}
	return tokens
}

// MarshalJSON implements json.Marshaler.
func (s TokenSet) MarshalJSON() ([]byte, error) {
	return json.Marshal(s.ToMap(), json.Deterministic(true))
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *TokenSet) UnmarshalJSON(text []byte) error {
	var tokens map[string]schemas.Token
	err := json.Unmarshal(text, &tokens)
	*s = TokenSet{}.clone()
	for hash, token := range tokens {
		s.insert(hash, token)
	}
	return err
}
