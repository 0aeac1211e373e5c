package state

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func encodeTokens(t *testing.T, tokens any) string {
	t.Helper()
	text, err := json.Marshal(tokens, json.Deterministic(true))
	expect.NoError(t, err)
	return string(text)
}

func TestTokenSetAgreesWithAMap(t *testing.T) {
	random, now := rand.New(rand.NewPCG(3, 4)), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	set, expected := TokenSet{}, map[string]schemas.Token{}
	for step := range 400 {
		now = now.Add(time.Minute)
		previous, previousJSON := set, encodeTokens(t, expected)
		holder, earlierHash := fmt.Sprint("holder", random.IntN(5)), schemas.HashSecret(fmt.Sprint(random.IntN(step+1)))
		switch choice := random.IntN(40); {
		case choice == 0:
			set = set.withoutHolders([]string{holder})
			maps.DeleteFunc(expected, func(_ string, token schemas.Token) bool { return token.For == holder })
		case choice < 8:
			set = set.withoutIDs([]string{schemas.TokenID(earlierHash)})
			delete(expected, earlierHash)
		default:
			hash, spent := schemas.HashSecret(fmt.Sprint(step)), ""
			token := schemas.Token{ID: schemas.TokenID(hash), For: holder, Issued: now}
			if choice < 20 {
				token.Use, token.Expires, spent = schemas.UseSession, now.Add(time.Duration(choice)*time.Minute), earlierHash
			}
			set, expected[hash] = set.withIssued(hash, token, spent, now), token
			maps.DeleteFunc(expected, func(hash string, token schemas.Token) bool {
				return hash == spent || token.Use != "" && token.Expires.Before(now)
			})
		}
		expect.Equal(t, "the set", encodeTokens(t, set), encodeTokens(t, expected))
		expect.Equal(t, "the set before the change", encodeTokens(t, previous), previousJSON)
	}
	var decoded TokenSet
	expect.NoError(t, json.Unmarshal([]byte(encodeTokens(t, expected)), &decoded))
	expect.Equal(t, "the decoded set", encodeTokens(t, decoded), encodeTokens(t, expected))
}
