package console

import (
	"maps"
	"net/http"
	"net/url"
	"strings"
)

// A draft is the content of a form that has not been processed. static/drafts.js keeps drafts in localStorage. This file
// handles the case that needs no script: a form that is posted after its session has ended.

// draftPathField is the key, in the draft cookie, of the URL of the form's page.
const draftPathField = "draft_path"

// findFormPage returns the URL of the page that shows the posted form.
func (rc *requestContext) findFormPage() string {
	page := *rc.r.URL
	switch rc.r.Pattern {
	case "POST /delegations/{id}/cancel", "POST /organisation/{id}/pause", "POST /audit/sign", "POST /audit/export":
		page.Path, page.RawPath = page.Path[:strings.LastIndex(page.Path, "/")], ""
	}
	return page.RequestURI()
}

// saveDraft keeps the posted form in a cookie while its author signs in again, if it fits in one.
func (rc *requestContext) saveDraft(page string) {
	draft := maps.Clone(rc.r.PostForm)
	draft.Del("token")
	draft.Set(draftPathField, page)
	encoded := draft.Encode()
	if len(url.QueryEscape(encoded)) <= maxCookieBytes {
		rc.setCookie(draftCookie, encoded, returnCookieLifetime)
	}
}

// restoreDraft makes a saved draft the values of this page's form, if it is for this page and this person.
func (rc *requestContext) restoreDraft() {
	draft, err := url.ParseQuery(rc.getCookie(draftCookie))
	if err != nil || rc.r.Method != http.MethodGet || rc.isRefresh() || draft.Get(draftPathField) != rc.r.URL.RequestURI() {
		return
	}
	rc.consumeCookie(draftCookie)
	if draft.Get("person") == rc.queries.ID {
		rc.r.PostForm = draft
	}
}

// redisplayForm handles a POST whose token is not this session's, and executes no command. A form that the
// same person opened in an earlier session is rendered again with its values.
func redisplayForm(rc *requestContext) error {
	show := map[string]handler{"POST /asks/{id}": showAsk, "POST /delegations/new": showRequest}[rc.r.Pattern]
	if show == nil || rc.getFormValue("person") != rc.queries.ID {
		return errCrossSiteForm
	}
	rc.reportProblem(http.StatusForbidden, "This page was opened in an earlier session, so nothing was sent. Check it, and send it again.")
	return show(rc)
}

// reportProblem sets the status of the page, and the message above its form. The first problem takes precedence.
func (rc *requestContext) reportProblem(status int, message string) {
	if rc.problem == "" {
		rc.status, rc.problem = status, message
	}
}

// checkFieldsHash reports a problem if the form's values were typed under Fields with another hash than current.
func (rc *requestContext) checkFieldsHash(current string) {
	if len(rc.r.PostForm) > 0 && rc.getFormValue("fields") != current {
		rc.reportProblem(http.StatusConflict, "The policy changed while this page was open, so nothing was sent. Check each field, and send it again.")
	}
}

// reportControlProblems marks the controls whose text is ambiguous or malformed. problems may be empty.
func (rc *requestContext) reportControlProblems(problems map[string]string) {
	if len(problems) > 0 {
		rc.controlProblems = problems
		rc.reportProblem(http.StatusBadRequest, "Nothing was sent. Correct the marked fields.")
	}
}
