package org

import (
	"net/mail"
	"time"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

func (r *fileParser) readPerson(p *Person, body *source.Node) {
	for key, n := range r.ReadKeys(body, keyword.Name, keyword.Email, keyword.ResponsibleID, keyword.Roles, keyword.DelegatesTo, keyword.Deputy) {
		switch key {
		case keyword.Name:
			p.Name = r.ReadText(n)
		case keyword.Email:
			p.Email = r.readEmail(n)
		case keyword.ResponsibleID:
			p.Responsible = r.readPersonID(n)
		case keyword.Roles:
			r.readRoles(p, n)
		case keyword.DelegatesTo:
			p.DelegatesTo = r.readAgentIDs(n)
		case keyword.Deputy:
			p.Deputy = r.readDeputy(p, n)
		}
	}
}

func (r *fileParser) readAgent(a *Agent, body *source.Node) {
	problemCount := len(r.Problems)
	for key, n := range r.ReadKeys(body, keyword.Name, keyword.ResponsibleID, keyword.DelegatesTo, keyword.NeedsParent, keyword.InProcess, keyword.A2A, keyword.MCP, keyword.HTTP) {
		switch key {
		case keyword.Name:
			a.Name = r.ReadText(n)
		case keyword.ResponsibleID:
			a.Responsible = r.readPersonID(n)
		case keyword.DelegatesTo:
			a.DelegatesTo = r.readAgentIDs(n)
		case keyword.A2A, keyword.MCP, keyword.HTTP:
			r.readRemote(a, key, n)
		case keyword.NeedsParent:
			a.NeedsParent = r.readBool(key, n)
		case keyword.InProcess:
			a.InProcess = r.readBool(key, n)
		}
	}
	if a.InProcess && a.Remote.URL != "" {
		r.Errorf(a.Line, "remove in_process, or the a2a, mcp or http entry", "the agent %s cannot be both in_process and remote", source.QuoteText(a.ID))
	}
	if a.Responsible == "" && len(r.Problems) == problemCount {
		r.Errorf(a.Line, "add `responsible_id:` and the person who answers for it", "the agent %s has no responsible_id", source.QuoteText(a.ID))
	}
}

func (r *fileParser) readBool(key *keyword.Word, n *source.Node) bool {
	value, ok := keyword.ParseBool(n.Text)
	if !ok {
		r.Errorf(n.Line, "write `true` or `false`", "%s cannot be %s", key.English, source.QuoteText(n.Text))
	}
	return value
}

func (r *fileParser) readEmail(n *source.Node) string {
	if address, err := mail.ParseAddress(n.Text); err != nil || address.Address != n.Text {
		r.Errorf(n.Line, "write it like `name@example.com`", "%s is not an email address", source.QuoteText(n.Text))
	}
	return n.Text
}

func (r *fileParser) readPersonID(n *source.Node) string {
	id, err := r.hierarchy.RequirePerson(n.Text)
	r.ReportError(n.Line, err)
	return id
}

func (r *fileParser) readAgentIDs(list *source.Node) []string {
	var ids []string
	for _, n := range r.ReadNames(list) {
		if id, err := r.hierarchy.RequireAgent(n.Text); !r.ReportError(n.Line, err) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (r *fileParser) readRoles(p *Person, list *source.Node) {
	for _, n := range r.ReadNames(list) {
		role := r.hierarchy.Role(n.Text)
		if role == nil && r.checkNewID(n) {
			role = r.addRole(n.Text)
		}
		if role != nil {
			role.Holders = append(role.Holders, p.ID)
			p.Roles = append(p.Roles, role.ID)
		}
	}
}

func (r *fileParser) readDeputy(p *Person, body *source.Node) *Deputy {
	d, problemCount := &Deputy{}, len(r.Problems)
	for key, n := range r.ReadKeys(body, keyword.ID, keyword.Since, keyword.Until) {
		switch key {
		case keyword.ID:
			d.ID = r.readPersonID(n)
		case keyword.Since:
			d.From = r.readTime(n, 0)
		case keyword.Until:
			d.Until = r.readTime(n, 1)
		}
	}
	switch {
	case len(r.Problems) > problemCount:
	case d.ID == "":
		r.Errorf(body.Line, "write `deputy: {id: someone}`", "the deputy has no id")
	case d.ID == p.ID:
		r.Errorf(body.Line, "name someone else", "%s cannot be their own deputy", source.QuoteText(p.ID))
	case !d.Until.IsZero() && !d.From.Before(d.Until):
		r.Errorf(body.Line, "put `from` before `until`", "the deputy's period ends before it starts")
	}
	return d
}

// readTime parses an RFC 3339 time, or a date. For a date it returns the start of the day dayOffset days later.
func (r *fileParser) readTime(n *source.Node, dayOffset int) time.Time {
	if date, err := time.Parse(time.DateOnly, n.Text); err == nil {
		return StartOfDay(date.AddDate(0, 0, dayOffset), r.hierarchy.Location)
	}
	t, err := time.Parse(time.RFC3339, n.Text)
	if err != nil {
		r.Errorf(n.Line, "write it like `2027-01-31` or `2027-01-31T09:00:00+03:00`", "%s is not a date or a time", source.QuoteText(n.Text))
	}
	return t
}

// RequirePerson returns the declared spelling of id, or a source.Diagnostic if id is not a person.
func (h *Hierarchy) RequirePerson(id string) (string, error) {
	switch e := h.lookupEntry(id); {
	case e.person != nil:
		return e.person.ID, nil
	case e != namespaceEntry{}:
		return "", source.NewDiagnostic("name one of the people in org.yaml", "%s is not a person", source.QuoteText(id))
	}
	return "", source.NewDiagnostic(source.SuggestName(id, h.PersonIDs()), "unknown person %s", source.QuoteText(id))
}

// RequireAgent returns the declared spelling of id, or a source.Diagnostic if id is not an agent.
func (h *Hierarchy) RequireAgent(id string) (string, error) {
	switch e := h.lookupEntry(id); {
	case e.agent != nil:
		return e.agent.ID, nil
	case e != namespaceEntry{}:
		return "", source.NewDiagnostic("name one of the agents in org.yaml", "%s is not an agent", source.QuoteText(id))
	}
	return "", source.NewDiagnostic(source.SuggestName(id, h.AgentIDs()), "unknown agent %s", source.QuoteText(id))
}
