package loadgen

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"
)

// The names in the generated organisation.
const (
	requesterID = "requester"
	workerID    = "worker"
	skill       = "order"
)

// result is the result of every job.
const result = `{"placed":true}`

// InputSize is the default size of a request's input, in bytes.
const InputSize = 600

// Rules is how many rules evaluate each request.
const Rules = 20

const orgYAML = `people:
  manager: {name: Manager}
agents:
  requester: {responsible_id: manager, delegates_to: [worker]}
  worker: {responsible_id: manager}
`

const workerPolicy = `---
capacity: %[1]d
queue: %[1]d
---
| Skill | Who may ask |
|---|---|
| order | anyone |

| Field | Skill | Type | From |
|---|---|---|---|
| quantity | order | whole number | request |
| price | order | money USD | request |
| vendor | order | text | request |
| note | order | text | request |
| placed | order | yes/no | result |

| Rule | Skill | When | Then |
|---|---|---|---|
`

// conditions are all false for BuildInput, so every rule is evaluated and no person is needed.
var conditions = []string{
	"quantity > 10%d",
	"price * quantity > 50%d0 USD",
	`like(vendor, "*.blocked%d.example")`,
	`urgency == "critical" and quantity > 1%d`,
}

// BuildOrg generates an organisation whose one worker can run capacity jobs at once.
func BuildOrg(capacity int) map[string]string {
	var policy strings.Builder
	fmt.Fprintf(&policy, workerPolicy, capacity)
	for i := range Rules {
		when := fmt.Sprintf(conditions[i%len(conditions)], i)
		fmt.Fprintf(&policy, "| Limit %d | order | `%s` | deny |\n", i+1, when)
	}
	return map[string]string{
		"org.yaml":                   orgYAML,
		"agents/requester/policy.md": "---\ncapacity: 0\n---\n",
		"agents/worker/policy.md":    policy.String(),
	}
}

// BuildInput returns an input that BuildOrg allows, of size bytes if that is enough for its fields.
func BuildInput(size int) jsontext.Value {
	const start, end = `{"quantity":3,"price":19.99,"vendor":"shop.example.com","note":"`, `"}`
	return jsontext.Value(start + strings.Repeat("x", max(0, size-len(start)-len(end))) + end)
}
