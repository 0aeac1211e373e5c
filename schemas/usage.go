package schemas

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"
)

// Limits on a Usage.
const (
	// MaxUsageTokens keeps the sum over a delegation's attempts within an int64.
	MaxUsageTokens = 1_000_000_000_000
	// MaxCostDigits is the maximum number of digits on each side of the point.
	MaxCostDigits = 38
)

// Usage is what a job has consumed. A worker reports the running total of one attempt, so a member that is absent, or
// lower than in an earlier report, changes nothing.
type Usage struct {
	Tokens int64   `json:"tokens,omitzero"`
	Cost   Decimal `json:"cost,omitzero"`
	// Currency is a three-letter code. Devir converts nothing, and never adds up costs in different currencies.
	Currency string `json:"currency,omitzero"`
}

// AttemptUsage is the Usage of one attempt.
type AttemptUsage struct {
	Attempt int `json:"attempt"`
	Usage
}

// Decimal is an exact decimal number. It is sent as a JSON number, and may also be given as a string.
type Decimal string

// MarshalJSONTo implements json.MarshalerTo.
func (d Decimal) MarshalJSONTo(encoder *jsontext.Encoder) error {
	number := jsontext.Value(cmp.Or(d, "0"))
	if number.Kind() != jsontext.KindNumber {
		return fmt.Errorf("%.100q is not a decimal number", d)
	}
	return encoder.WriteValue(number)
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom. It keeps the digits as they were written.
func (d *Decimal) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	token, err := decoder.ReadToken()
	switch {
	case err != nil:
		return err
	case token.Kind() == jsontext.KindNull:
		*d = ""
	case token.Kind() == jsontext.KindNumber, token.Kind() == jsontext.KindString:
		*d = Decimal(token.String())
	default:
		return errors.New("expected a number, such as 0.25")
	}
	return nil
}

// ToNumber returns the value of d, which is 0 if d is empty or not a number.
func (d Decimal) ToNumber() *apd.Decimal {
	number, _, err := apd.NewFromString(string(d))
	if err != nil {
		return new(apd.Decimal)
	}
	return number
}

var (
	costPattern     = regexp.MustCompile(`^\d{1,100}(\.\d{1,100})?([eE][-+]?\d{1,3})?$`)
	currencyPattern = regexp.MustCompile(`^([A-Za-z]{3})?$`)
)

// Normalize writes Cost without an exponent and Currency in capitals. It returns a CodeBadRequest error for an invalid member.
func (u *Usage) Normalize() error {
	switch {
	case u.Tokens < 0 || u.Tokens > MaxUsageTokens:
		return Errorf(CodeBadRequest, "usage.tokens must be from 0 to %d, not %d.", int64(MaxUsageTokens), u.Tokens)
	case !currencyPattern.MatchString(u.Currency):
		return Errorf(CodeBadRequest, "usage.currency must be a three-letter code such as USD, not %.100q.", u.Currency)
	case u.Cost != "" && !costPattern.MatchString(string(u.Cost)):
		return Errorf(CodeBadRequest, "usage.cost must be a number that is not negative, such as 0.25, not %.100q.", u.Cost)
	}
	u.Currency = strings.ToUpper(u.Currency)
	if u.Cost == "" {
		return nil
	}
	cost := u.Cost.ToNumber()
	if cost.Exponent < -MaxCostDigits || cost.NumDigits()+int64(cost.Exponent) > MaxCostDigits {
		return Errorf(CodeBadRequest, "usage.cost must have at most %d digits on each side of the point.", MaxCostDigits)
	}
	if cost.IsZero() {
		cost.Exponent = 0
	}
	u.Cost = Decimal(cost.Text('f'))
	return nil
}

// A remote worker puts its Usage in the HTTP response header UsageHeader, or under UsageMetadataKey in the metadata of an A2A
// task or the _meta of an MCP result.
const (
	UsageHeader      = "Devir-Usage"
	UsageMetadataKey = "devir/usage"
)

// ParseUsage decodes and normalises a Usage. It returns nil if text is empty.
func ParseUsage(text []byte) (*Usage, error) {
	if len(text) == 0 {
		return nil, nil
	}
	usage := new(Usage)
	if err := json.Unmarshal(text, usage, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf(`usage must be an object such as {"tokens": 1200, "cost": 0.25, "currency": "USD"}: %w`, err)
	}
	if err := usage.Normalize(); err != nil {
		return nil, err
	}
	return usage, nil
}

// Merge returns an attempt's running total after report: the higher of each amount, and the first currency that was
// named, unless a higher cost names another.
func (u Usage) Merge(report Usage) Usage {
	u.Tokens = max(u.Tokens, report.Tokens)
	if report.Cost.ToNumber().Cmp(u.Cost.ToNumber()) > 0 {
		u.Cost, u.Currency = report.Cost, cmp.Or(report.Currency, u.Currency)
	}
	u.Currency = cmp.Or(u.Currency, report.Currency)
	return u
}

// MixedCurrencies is the Currency of a sum over attempts whose costs are in different currencies. Such a sum has no Cost.
const MixedCurrencies = "mixed"

// SumUsage adds up attempts. A cost without a currency is taken to be in that of the others.
func SumUsage(attempts []AttemptUsage) (sum Usage) {
	cost, isMixed := new(apd.Decimal), false
	for _, attempt := range attempts {
		sum.Tokens += attempt.Tokens
		if attempt.Cost.ToNumber().IsZero() {
			continue
		}
		sum.Currency = cmp.Or(sum.Currency, attempt.Currency)
		isMixed = isMixed || attempt.Currency != "" && attempt.Currency != sum.Currency
		_, _ = apd.BaseContext.Add(cost, cost, attempt.Cost.ToNumber()) // Without a precision, only an exponent far past MaxCostDigits fails.
	}
	if !cost.IsZero() {
		sum.Cost = Decimal(cost.Text('f'))
	}
	if isMixed {
		sum.Cost, sum.Currency = "", MixedCurrencies
	}
	return sum
}

// PauseTrigger is what made a pause rule match.
type PauseTrigger string

// The triggers.
const (
	TriggerRequest PauseTrigger = "request"
	TriggerUsage   PauseTrigger = "usage"
	TriggerResult  PauseTrigger = "result"
)

// PauseCause says why a rule paused an agent.
type PauseCause struct {
	Agent string `json:"agent"`
	// Rule has no condition.
	Rule    Rule         `json:"rule"`
	Trigger PauseTrigger `json:"trigger"`
	// Delegation is the id of the delegation whose request, usage report or result matched the rule.
	Delegation string    `json:"delegation"`
	Time       time.Time `json:"time"`
}

// String returns a sentence for the agent's responsible person.
func (c PauseCause) String() string {
	return fmt.Sprintf("%s was paused by the rule %q (%s:%d), which matched the %s of %s.", c.Agent, c.Rule.Name, c.Rule.File, c.Rule.Line, c.Trigger, c.Delegation)
}

// ResultCountedData says that the pause rules have been evaluated for a delegation's usage reports and results.
type ResultCountedData struct {
	EventBase
	// Through is the number of the delegation's events with check_usage or check_result that it covers.
	Through int `json:"through"`
}
