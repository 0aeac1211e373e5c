package trail

import (
	"bytes"
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"testing"

	"golang.org/x/mod/sumdb/tlog"
	"pgregory.net/rapid"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func formatDigest(content string) string {
	return fmt.Sprintf(`"sha256:%x"`, sha256.Sum256([]byte(content)))
}

func TestSealContentReplacesOnlyDataContent(t *testing.T) {
	for _, c := range [][3]string{
		{`{"id":"a","data":{"by":"x","content":`, `{"salt":"s"}`, `,"skill":"k"}}`},
		{`{"content":{"a":1},"data":{"rule":{"content":{"b":2}},"content":`, `{"input":{"content":[{}]}}`, `}}`},
		{`{"id":"\"data\":{\"content\":{}\\","n":1,"data":{"content":`, `{"task":"}\"{\\"}`, `}}`},
		{`{"data":{"content":`, `{"first":1}`, `,"content":{"second":2}}}`},
	} {
		var hasher LeafHasher
		expected := c[0] + formatDigest(c[1]) + c[2]
		for expectedForm, event := range map[ContentForm]string{PlainContent: c[0] + c[1] + c[2], SealedContent: expected} {
			sealed, form := hasher.SealContent([]byte(event))
			expect.Equal(t, "sealed event", string(sealed), expected)
			expect.Equal(t, "form of "+event, form, expectedForm)
		}
	}
}

// docs/audit.md gives this test vector for independent verifiers.
func TestHashEventMatchesDocumentedExample(t *testing.T) {
	hash, _ := new(LeafHasher).HashEvent([]byte(`{"id":"a:1","data":{"content":{"salt":"s"},"skill":"k"}}`))
	expect.Equal(t, "leaf hash", hash.String(), "KjA1aejFb22tLj+R6Fqhtfw2xQzaeMMJzf2CJpS2wvE=")
}

func TestSealContentAgreesWithJSONParser(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`(["\\{}\[\],:]|"content":|"data":){0,12}`))
	rapid.Check(t, func(t *rapid.T) {
		event := schemas.Event{ID: text.Draw(t, "id"), Kind: schemas.RequestSubmitted, Delegation: "d1", Data: &schemas.RequestSubmittedData{
			To: text.Draw(t, "to"), Content: &schemas.Content{Task: text.Draw(t, "task")}, Skill: text.Draw(t, "skill"),
		}}
		stored, _ := event.Encode()
		sealed, _ := new(LeafHasher).SealContent(stored)
		var before, after schemas.Envelope[struct {
			Content jsontext.Value `json:"content"`
		}]
		err := errors.Join(json.Unmarshal(stored, &before), json.Unmarshal(sealed, &after))
		if err != nil {
			t.Fatal(err)
		}
		if string(after.Data.Content) != formatDigest(string(before.Data.Content)) {
			t.Fatalf("%s was sealed as %s", stored, sealed)
		}
		if string(ExtractSubject(stored)) != "d1" {
			t.Fatalf("subject of %s is %q, expected d1", stored, ExtractSubject(stored))
		}
	})
}

func FuzzSeal(f *testing.F) {
	for _, seed := range []string{``, `{`, `{"data":`, `{"data":{"content":`, `{"data":{"content":{"a":"\`, `{"subject":`, `{,,"`, `{"a":]"data":{}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, event []byte) {
		ExtractSubject(event)
		once, _ := new(LeafHasher).SealContent(event)
		if twice, _ := new(LeafHasher).SealContent(once); !bytes.Equal(once, twice) {
			t.Fatalf("%q was sealed as %q, and then as %q", event, once, twice)
		}
	})
}

func TestFrontierAgreesWithTlog(t *testing.T) {
	var frontier Frontier
	for memory := new(memoryTrail); len(memory.events) < 600; {
		memory.appendEvent(fmt.Append(nil, len(memory.events)))
		frontier.AddLeaf(tlog.RecordHash(memory.events[len(memory.events)-1]))
		expect.Equal(t, "tree", frontier.Tree(), memory.treeAt(frontier.Size()))
		frontier = mustSucceed(LoadFrontier(frontier.Size(), memory))
	}
}
