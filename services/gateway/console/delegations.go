package console

import (
	"iter"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/schemas"
)

type listPage struct {
	Items   []*schemas.Delegation
	NextURL string
	// Query holds the current search parameters, to fill in the form.
	Query  url.Values
	States []schemas.State
	Agents []string
}

// collectPage returns the first pageSize items of list, and the URL of the next page if there are more.
func (rc *requestContext) collectPage[T any](list iter.Seq2[*T, error], cursor func(*T) string) (items []*T, next string, err error) {
	items, err = client.Collect(list, pageSize+1)
	if len(items) > pageSize {
		items, next = items[:pageSize], rc.buildURLWithParam("after", cursor(items[pageSize-1]))
	}
	return items, next, err
}

func (rc *requestContext) parsePageParams() schemas.Page {
	return schemas.Page{After: rc.getQueryParam("after"), Limit: pageSize + 1}
}

func getDelegationCursor(d *schemas.Delegation) string { return d.Cursor }

// showDelegations tries the parameter "q" as a delegation id, and otherwise passes it to applySearchText.
func showDelegations(rc *requestContext) (err error) {
	list := schemas.ListRequest{Page: rc.parsePageParams(), To: rc.getQueryParam("to"), State: schemas.State(rc.getQueryParam("state"))}
	if list.State == "open" {
		list.State, list.Open = "", true
	}
	if day, err := time.Parse(time.DateOnly, rc.getQueryParam("since")); err == nil {
		list.Since = org.StartOfDay(day, rc.org.Location)
	}
	if day, err := time.Parse(time.DateOnly, rc.getQueryParam("until")); err == nil {
		list.Until = org.StartOfDay(day.AddDate(0, 0, 1), rc.org.Location)
	}
	if searchText := rc.getQueryParam("q"); searchText != "" {
		if d, err := rc.api.GetDelegation(rc.ctx, searchText); err == nil {
			return rc.redirectTo("/delegations/"+d.ID, "")
		}
		rc.applySearchText(&list.Filter, searchText)
	}
	p := listPage{Query: rc.r.URL.Query(), States: schemas.States, Agents: rc.org.AgentIDs()}
	if p.Items, p.NextURL, err = rc.collectPage(rc.api.ListDelegations(rc.ctx, list), getDelegationCursor); err != nil {
		return err
	}
	return rc.renderPage(pageMeta{Name: "delegations", Title: rc.translate("Delegations"), Section: "delegations", Live: true}, p)
}

// applySearchText sets f.Agent or f.Person if the text is such an id or name, and otherwise f.Skill.
func (rc *requestContext) applySearchText(f *schemas.Filter, searchText string) {
	id := strings.Join(strings.Fields(searchText), "_")
	matchesName := func(member string) bool {
		return strings.EqualFold(member, id) || strings.EqualFold(rc.formatName(member), searchText)
	}
	for _, agent := range rc.org.AgentIDs() {
		if matchesName(agent) {
			f.Agent = agent
			return
		}
	}
	for _, person := range rc.org.PersonIDs() {
		if matchesName(person) {
			f.Person = person
			return
		}
	}
	f.Skill = id
}

func showReports(rc *requestContext) (err error) {
	var p listPage
	if p.Items, p.NextURL, err = rc.collectPage(rc.api.ListReports(rc.ctx, schemas.ListRequest{Page: rc.parsePageParams()}), getDelegationCursor); err != nil {
		return err
	}
	return rc.renderPage(pageMeta{Name: "reports", Title: rc.translate("Reports"), Section: "reports", Live: true}, p)
}

type delegationPage struct {
	*schemas.Delegation
	// Tree starts at the highest ancestor that the viewer may see.
	Tree treeNode
	// CanAnswer is set if the viewer can answer the delegation's open ask.
	CanAnswer            bool
	MayCancel, MayExport bool
}

type treeNode struct {
	schemas.Descendant
	IsCurrent  bool
	ChildNodes []treeNode
}

func buildTree(b schemas.Descendant, currentID string) treeNode {
	t := treeNode{Descendant: b, IsCurrent: b.ID == currentID}
	for _, child := range b.Children {
		t.ChildNodes = append(t.ChildNodes, buildTree(child, currentID))
	}
	return t
}

func showDelegation(rc *requestContext) error {
	d, err := rc.api.GetDetail(rc.ctx, rc.r.PathValue("id"))
	if err != nil {
		return err
	}
	root := d
	for root.Parent != "" && root.Parent != schemas.NoParent {
		parent, err := rc.api.GetDetail(rc.ctx, root.Parent)
		if err != nil {
			break
		}
		root = parent
	}
	p := delegationPage{
		Delegation: d, CanAnswer: d.Waiting != nil && rc.queries.FindAsk(d.Waiting.Ask) != nil,
		Tree:      buildTree(schemas.Descendant{ID: root.ID, To: root.To, Skill: root.Skill, State: root.State, Waiting: root.Waiting, Children: root.Children}, d.ID),
		MayCancel: !d.State.IsFinal() && (d.From == rc.queries.ID || rc.queries.CanManage(d.From) || rc.queries.CanManage(d.To)),
	}
	p.MayExport, err = rc.queries.MayExport(d.ID)
	if err != nil {
		return err
	}
	return rc.renderPage(pageMeta{Name: "delegation", Title: rc.translate("Delegation"), Section: "delegations", Live: true, Version: strconv.FormatBool(p.MayCancel)}, p)
}

func cancelDelegation(rc *requestContext) error {
	id := rc.r.PathValue("id")
	_, err := rc.api.CancelDelegation(rc.ctx, id, strings.TrimSpace(rc.getFormValue("reason")), rc.getKeyOption())
	if err != nil && client.CodeOf(err) != schemas.CodeWrongState {
		return err
	}
	// Cancelling what someone else has cancelled succeeds too, but leaves no receipt.
	cancelled, err := rc.queries.HasReceipt(rc.getFormValue("key"))
	if err != nil {
		return err
	}
	if !cancelled {
		return rc.redirectTo("/delegations/"+url.PathEscape(id), "already_ended")
	}
	return rc.redirectTo("/delegations/"+url.PathEscape(id), "cancelled")
}
