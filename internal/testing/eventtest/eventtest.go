// Package eventtest generates stored events for the tests and benchmarks of storage.
package eventtest

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// EventsPerDelegation is the number of events of a delegation that is allowed and completes.
const EventsPerDelegation = 7

// Generator produces the same events for the same seed.
type Generator struct {
	random *rand.Rand
	words  []string
	ranks  *rand.Zipf
	now    time.Time
}

// NewGenerator returns a Generator whose prose has 20,000 random words, with a Zipf distribution and the letter frequencies of English.
func NewGenerator(seed uint64) *Generator {
	const letters = "eeeeeeeeeeeetttttttttaaaaaaaaooooooooiiiiiiinnnnnnnsssssshhhhhhrrrrrrddddllllcccuuummwwffggyyppbvk"
	g := &Generator{random: rand.New(rand.NewPCG(seed, 0)), words: make([]string, 20_000), now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
	for rank := range g.words {
		g.words[rank] = g.generateText(letters, 2+g.random.IntN(min(9, 2+rank/20)))
	}
	g.ranks = rand.NewZipf(g.random, 1.05, 2, uint64(len(g.words)-1))
	return g
}

func (g *Generator) generateText(alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[g.random.IntN(len(alphabet))]
	}
	return string(text)
}

func (g *Generator) generateID() string {
	return g.generateText("0123456789abcdefghjkmnpqrstvwxyz", 24)
}

func (g *Generator) generateBase64(byteCount int) string {
	data := make([]byte, byteCount)
	for i := range data {
		data[i] = byte(g.random.Uint32())
	}
	return base64.RawURLEncoding.EncodeToString(data)
}

func (g *Generator) generateProse(length int) string {
	var prose strings.Builder
	for prose.Len() < length {
		prose.WriteString(g.words[g.ranks.Uint64()] + " ")
	}
	return prose.String()[:length]
}

// GenerateDelegation returns the events of one delegation whose input has proseBytes of prose. The first, fourth and fifth have content.
func (g *Generator) GenerateDelegation(proseBytes int) (id string, events [][]byte) {
	id = g.generateID()
	addEvent := func(source, kind, members string) {
		revision, after := len(events)+1, ""
		if revision > 1 {
			after = fmt.Sprintf(`"after":%d,`, revision-1)
		}
		events = append(events, fmt.Appendf(nil, `{"specversion":"1.0","id":"%s:%d","source":"/devir/%s","type":"devir.%s.v1","subject":%q,`+
			`"time":%q,"revision":%d,%s"data":{"from":"planner","to":"writer","org":1%s}}`, id, revision, source, kind, id, g.now.Format(time.RFC3339Nano), revision, after, members))
	}
	formatCommand := func(caller, command, members string) string {
		g.now = g.now.Add(time.Duration(g.random.IntN(20_000)) * time.Microsecond)
		return fmt.Sprintf(`,"by":%q,"command":%q,"content":{"salt":%q,"fingerprint":%q%s}`, caller, command, g.generateBase64(16), g.generateBase64(9), members)
	}
	addEvent("gateway", "request.submitted", formatCommand("planner", id, `,"input":{"text":"`+g.generateProse(proseBytes)+`"}`)+`,"skill":"draft","chain":["planner"],"owner":"owner"`)
	addEvent("policy-checker", "request.allowed", `,"judgement":{"verdict":"allow","approvals":[],"rules":[],"risk":"low","worker":"writer","skill":"draft","barred":["planner"]}`)
	addEvent("capacity-tracker", "request.assigned", fmt.Sprintf(`,"rank":%d,"slots":8,"start_within":"1 day","lease":"10m","run_limit":"1 day"`, g.now.UnixMilli()%1e6))
	addEvent("gateway", "request.accepted", formatCommand("writer", g.generateID(), "")+`,"attempt":1`)
	addEvent("gateway", "result.submitted", formatCommand("writer", g.generateID(), `,"result":{"status":"done"}`)+`,"attempt":1`)
	addEvent("policy-checker", "result.passed", "")
	addEvent("audit-writer", "report.filed", `,"state":"completed","report_to":"owner","policy_check":"allowed","recorded_by":"writer","observer":"observer"`)
	return id, events
}

// GenerateEvents returns the events of delegationCount delegations. Those that overlap, concurrency at a time, are interleaved by commit.
func (g *Generator) GenerateEvents(delegationCount, proseBytes, concurrency int) (events [][]byte) {
	for ; delegationCount > 0; delegationCount -= concurrency {
		var secondCommits [][]byte
		for range min(concurrency, delegationCount) {
			_, delegation := g.GenerateDelegation(proseBytes)
			events, secondCommits = append(events, delegation[:4]...), append(secondCommits, delegation[4:]...)
		}
		events = append(events, secondCommits...)
	}
	return events
}
