package simulator

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

// call is a command or a read. answered is set once any delivery of it got a reply.
type call struct {
	oracle.Call
	data     []byte
	answered bool
}

// openCall is one delivery of a call that a gateway has not answered yet.
type openCall struct{ *call }

// sendCall delivers a new call, with a new key if verb is a command. In the fault phase it is sometimes delivered twice.
func (s *simulation) sendCall[T any](caller string, verb schemas.Verb, body T) {
	data, err := json.Marshal(body)
	s.recordError(err)
	c := &call{Caller: caller, Verb: verb, data: data}
	if verb.IsCommand() {
		c.Key = "k" + strconv.Itoa(len(s.calls))
		s.calls = append(s.calls, c)
	}
	s.deliverCall(c)
	if s.faultsEnabled && s.oneIn(12) {
		s.addCount("command sent twice")
		s.deliverCall(c)
	}
}

// resendCommand delivers an earlier command again, usually an unanswered one. Sometimes it reuses the key with another command's body.
func (s *simulation) resendCommand() {
	anyCall := s.oneIn(3)
	c := s.pickWhere(s.calls, func(c *call) bool { return anyCall || !c.answered })
	if c == nil {
		return
	}
	if other := s.pickRandom(s.calls...); other.Caller == c.Caller && other.Verb == c.Verb && s.oneIn(2) {
		c = &call{Call: c.Call, data: other.data}
	}
	s.deliverCall(c)
}

// pickGateway returns a process with a started gateway, preferably a responsive one, or nil.
func (s *simulation) pickGateway() *process {
	isListening := func(p *process) bool { return p.isUp() && p.notifiesGateway() }
	isResponsive := func(p *process) bool {
		return isListening(p) && !p.frozen && (p.pendingAppend == nil || !p.pendingAppend.delayed)
	}
	return cmp.Or(s.pickWhere(s.processes, isResponsive), s.pickWhere(s.processes, isListening))
}

func (s *simulation) deliverCall(c *call) {
	p := s.pickGateway()
	if p == nil {
		return
	}
	s.logf("%s → %s: %s %s %s", c.Caller, p.name, c.Verb, c.Key, c.data)
	open := &openCall{c}
	p.openCalls = append(p.openCalls, open)
	p.gateway.HandleCall(&gateway.Call{
		Caller: c.Caller, Verb: c.Verb, Key: c.Key, Data: c.data, Respond: func(reply gateway.LazyJSON) { p.recordReply(open, reply()) },
	})
}

func (p *process) recordReply(open *openCall, body []byte) {
	s := p.sim
	index := slices.Index(p.openCalls, open)
	if index < 0 {
		s.recordError(oracle.OneReply.Violationf("%s answered %s %s of %s again, with %s", p.name, open.Verb, open.data, open.Caller, body))
		return
	}
	p.openCalls, open.answered = slices.Delete(p.openCalls, index, index+1), true
	s.addCountIf(p.isPublishing && open.Verb == schemas.VerbGet, "waiting get woken")
	s.addCountIf(p.outageErr != nil && open.Verb == schemas.VerbGet && !bytes.HasPrefix(body, []byte(`{"error"`)), "read served during an outage")
	s.history.writeReply(s.now, open.call, body)
	s.recordError(s.oracle.CheckReply(open.Call, body))
}

func (s *simulation) applyRandomOrg() { s.applyOrg(s.pickRandom(getOrgVariants()...)) }

// applyOrg applies v, as a server does that starts with changed files.
func (s *simulation) applyOrg(v *orgVariant) {
	p := s.pickGateway()
	if p == nil {
		return
	}
	s.logf("operator → %s: apply %q", p.name, v.name)
	logFailure := func(err error) { s.logf("operator ← %s: %v", p.name, err) }
	p.machine.Submit(engine.Op{Fail: logFailure, Run: func(tx *engine.Tx) func(*engine.ReadTx) {
		if tx.DiskFullErr != nil {
			return func(*engine.ReadTx) { logFailure(tx.DiskFullErr) }
		}
		_, err := p.gateway.ApplyAtStart(tx, v.files, v.Organisation)
		return func(*engine.ReadTx) { s.recordError(err) }
	}})
}

// transport implements gateway.Transport. The oracle checks each push to requester like a reply.
type transport struct{ *simulation }

func (t transport) SendPush(subject string, event gateway.LazyJSON) {
	if !strings.HasSuffix(subject, "."+requester) {
		return
	}
	var push schemas.Envelope[jsontext.Value]
	t.recordError(json.Unmarshal(event(), &push))
	t.recordError(t.oracle.CheckReply(oracle.Call{Caller: requester, Verb: schemas.VerbInbox}, push.Data))
}

func (transport) ForwardRead(*gateway.Call) {}
func (transport) DisconnectRevoked()        {}
func (transport) EnsureMirror()             {}
