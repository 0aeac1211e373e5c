//go:build unix

package chaos

import (
	"fmt"
	"math"
	"time"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
)

const (
	requester = "lead"
	// plain is the skill that needs no person and counts toward no total.
	plain = "look"
)

// scale is a run's least number of delegations. The load and the organisation's limits grow with it.
type scale int

func (s scale) inFlight() int       { return min(max(int(s)/4, 128), 1024) }
func (s scale) workerCapacity() int { return s.inFlight() / 16 }

// minRequestInterval is the least time between two requests of one requester. It keeps a small run small on a fast server.
func (s scale) minRequestInterval() time.Duration {
	return time.Duration(s.inFlight()) * 2 * time.Second / time.Duration(max(s, 1))
}

// maxOpen is near what the load keeps open, so requests race for the last unit of that limit all the time.
func (s scale) maxOpen() int { return s.inFlight() / 32 }

// spendingBudget runs out shortly before retention starts.
func (s scale) spendingBudget() int { return int(s) / 32 }

var (
	workers = []string{"w1", "w2", "w3", "w4"}
	// people all hold the one role, and so race each other for every ask.
	people = []string{"ann", "bob"}
)

const orgYAML = `people:
  ceo: {}
  ann: {responsible_id: ceo, roles: [clerk]}
  bob: {responsible_id: ceo, roles: [clerk]}
agents:
  lead: {responsible_id: ceo, delegates_to: [w1, w2, w3, w4]}
  w1: {responsible_id: ann}
  w2: {responsible_id: ann}
  w3: {responsible_id: bob}
  w4: {responsible_id: bob}
`

const workerPolicy = `---
capacity: %d
lease: 10s
---
| Skill | Who may ask | Retries |
|---|---|---|
| look | anyone | 1 |
| pay | anyone | 0 |
| write | anyone | 1 |

| Field | Skill | Type | From |
|---|---|---|---|
| amount | all | whole number | request |
| note | all | text | request |
| score | all | whole number | result |
| text | all | text | result |

| Rule | Skill | When | Then |
|---|---|---|---|
| Budget | pay | %s > %d | deny |
| Crowd | write | count(open) > %d | deny |
| Large | pay | amount >= 4 | approve: clerk |
| Weak | pay, write | score < 2 | review: clerk |
`

// The totals that the rule Budget reads. Retention would remove the amounts, so the version with retention counts payments instead.
const (
	budgetRule  = "Budget"
	amountTotal = "total(amount, ever)"
	countTotal  = "count(ever)"
)

func buildOrg(s scale, hasRetention bool) (policy.Files, oracle.Rules, error) {
	files := policy.Files{"org.yaml": orgYAML, "agents/lead/policy.md": "---\ncapacity: 0\n---\n"}
	total, budget := amountTotal, s.spendingBudget()
	if hasRetention {
		files["org.yaml"] += "retention: {content: 2s}\n"
		total, budget = countTotal, math.MaxInt32
	}
	for _, worker := range workers {
		files["agents/"+worker+"/policy.md"] = fmt.Sprintf(workerPolicy, s.workerCapacity(), total, budget, s.maxOpen())
	}
	compiled, err := policy.Compile(files)
	return files, oracle.Rules{Organisation: compiled, Name: total, Budget: budget, MaxOpenWrites: s.maxOpen()}, err
}
