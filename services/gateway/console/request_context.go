package console

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/protocol/httpwire"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/gateway/admission"
	"github.com/devir-dev/devir/services/gateway/inprocess"
)

// requestContext is the state of one HTTP request. requireSession sets session, slot, queries, api and formToken.
type requestContext struct {
	*console
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	// status is the HTTP status of the page to render. It defaults to 200.
	status int
	locale

	session *gateway.Session
	slot    *admission.Slot
	queries *gateway.ConsoleQueries
	api     *client.Client
	// formToken is the CSRF token, derived from the session token.
	formToken string
	// problem says why the posted form was not processed. controlProblems has the details, by control name.
	problem         string
	controlProblems map[string]string
}

// handler returns an error only if it has written nothing.
type handler func(*requestContext) error

var (
	errPageNotFound  = schemas.Errorf(schemas.CodeNotFound, "There is no such page.")
	errCrossSiteForm = schemas.Errorf(schemas.CodeForbidden, "This form did not come from a page of this session. Reload the page, and try again.")
)

// wrapPublic parses the form, selects the language, and renders an error of handle as a page.
func (c *console) wrapPublic(handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rc := &requestContext{console: c, w: w, r: r, ctx: r.Context(), status: http.StatusOK}
		err := r.ParseForm()
		// A form is read in the language that it was shown in, even if another tab has since changed that.
		rc.lang = chooseLanguage(cmp.Or(rc.getFormValue("page_language"), rc.getCookie(languageCookie)), r.Header.Get("Accept-Language"))
		rc.environment = &c.localeEnvironment
		if err != nil {
			err = schemas.Errorf(schemas.CodeBadRequest, "The form is too large, or cannot be read.")
		} else {
			err = handle(rc)
		}
		if err != nil && r.Context().Err() == nil {
			rc.renderError(err)
		}
	})
}

// requireSession is wrapPublic for a page that needs a session. It also checks the CSRF token of a POST.
func (c *console) requireSession(handle handler) http.Handler {
	return c.wrapPublic(func(rc *requestContext) (err error) {
		token := rc.getCookie(sessionCookie)
		rc.session, err = c.gatewayServer.GetBrowserSession(token)
		if err == nil {
			var release func()
			release, err = rc.admitRequest()
			defer release()
		}
		if err == nil {
			rc.queries, err = c.gatewayServer.NewConsoleQueries(rc.session)
		}
		if client.CodeOf(err) == schemas.CodeUnauthenticated {
			return rc.redirectToSignIn()
		} else if err != nil {
			return err
		}
		rc.formToken = schemas.HashSecret("form " + token)
		rc.api, rc.org, rc.orgVersion = inprocess.NewClient(c.gatewayServer, rc.session), rc.queries.Org, rc.queries.OrgVersion()
		ctx, end := context.WithCancel(rc.ctx)
		defer end()
		defer context.AfterFunc(rc.session.Context, end)()
		rc.ctx = ctx
		if rc.r.Method == http.MethodPost && !equalConstantTime(rc.getFormValue("token"), rc.formToken) {
			return redisplayForm(rc)
		}
		rc.restoreDraft()
		return handle(rc)
	})
}

func equalConstantTime(a, b string) bool {
	return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1
}

func (rc *requestContext) getQueryParam(name string) string {
	return strings.TrimSpace(rc.r.URL.Query().Get(name))
}

// getFormValue returns a field of the posted form, as getFormText does.
func (rc *requestContext) getFormValue(name string) string { return getFormText(rc.r.PostForm, name) }

// getKeyOption returns the form's idempotency key.
func (rc *requestContext) getKeyOption() client.Option { return client.Key(rc.getFormValue("key")) }

// redirectTo responds with 303 See Other. notice, if not empty, is the name of a notice for the next page.
func (rc *requestContext) redirectTo(path, notice string) error {
	if notice != "" {
		rc.setCookie(noticeCookie, notice, time.Minute)
	}
	http.Redirect(rc.w, rc.r, path, http.StatusSeeOther)
	return nil
}

// buildURLWithParam returns the request's path and query, with one parameter replaced.
func (rc *requestContext) buildURLWithParam(name, value string) string {
	q := rc.r.URL.Query()
	q.Set(name, value)
	return rc.r.URL.EscapedPath() + "?" + q.Encode()
}

// sanitizeLocalPath returns path if a redirect to it stays on this origin, and otherwise "/".
func sanitizeLocalPath(path string) string {
	if u, err := url.Parse(path); err != nil || u.Host != "" || !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") || strings.Contains(path, `\`) {
		return "/"
	}
	return path
}

// applyClientErrorStatus reports whether err maps to a 4xx status. If so, it sets rc.status to that.
func (rc *requestContext) applyClientErrorStatus(err error) bool {
	status, known := httpwire.StatusByErrorCode[client.CodeOf(err)]
	if !known || status >= http.StatusInternalServerError {
		return false
	}
	rc.status = status
	return true
}

// reportRefusal sets a refused command's error as the problem of the form that is rendered again.
func (rc *requestContext) reportRefusal(err error) {
	// A refused edit can leave a receipt under its key, so the next attempt needs a new one.
	// slow_down leaves none, and does not say whether an earlier attempt succeeded.
	if client.CodeOf(err) != schemas.CodeSlowDown {
		rc.r.PostForm.Del("key")
	}
	if client.CodeOf(err) == schemas.CodeKeyReused {
		rc.reportProblem(http.StatusConflict, "You have already sent something else from this page, so this was not sent. Send it again if you mean both.")
	}
	rc.reportProblem(rc.status, err.Error())
}

func (rc *requestContext) renderError(err error) {
	refusal, ok := errors.AsType[*schemas.Error](err)
	if !ok {
		rc.log.Warn("the console could not serve a page", "page", rc.r.Pattern, "error", err)
		refusal = schemas.Errorf(schemas.CodeUnavailable, "Try again in a moment.")
	}
	rc.status = cmp.Or(httpwire.StatusByErrorCode[refusal.Code], http.StatusInternalServerError)
	title := rc.translate("That did not work")
	if refusal.Code == schemas.CodeNotFound {
		title, refusal = rc.translate("Not found"), schemas.Errorf(refusal.Code, "It does not exist, or you may not see it.")
	}
	if err := rc.renderPage(pageMeta{Name: "error", Title: title}, refusal.Message); err != nil {
		http.Error(rc.w, refusal.Message, rc.status)
	}
}
