package console

import (
	"net/http"
	"net/url"
	"time"
)

type cookieName string

const (
	sessionCookie  cookieName = "devir_session"
	returnCookie   cookieName = "devir_return"
	oidcCookie     cookieName = "devir_oidc"
	browserCookie  cookieName = "devir_browser"
	draftCookie    cookieName = "devir_draft"
	noticeCookie   cookieName = "devir_notice"
	languageCookie cookieName = "devir_language"
	themeCookie    cookieName = "devir_theme"
)

// formatCookieName adds the __Host- prefix under HTTPS, which keeps a sibling subdomain from setting the cookie.
func (c *console) formatCookieName(name cookieName) string {
	if c.usesHTTPS() {
		return "__Host-" + string(name)
	}
	return string(name)
}

func (rc *requestContext) getCookie(name cookieName) string {
	cookie, err := rc.r.Cookie(rc.formatCookieName(name))
	if err != nil {
		return ""
	}
	value, _ := url.QueryUnescape(cookie.Value) // A malformed value counts as missing.
	return value
}

// setCookie uses SameSite=Lax, not Strict, so that a link in a notification opens with the session.
func (rc *requestContext) setCookie(name cookieName, value string, lifetime time.Duration) {
	http.SetCookie(rc.w, &http.Cookie{
		Name: rc.formatCookieName(name), Value: url.QueryEscape(value), Path: "/", MaxAge: int(lifetime / time.Second),
		HttpOnly: true, Secure: rc.usesHTTPS(), SameSite: http.SameSiteLaxMode,
	})
}

// consumeCookie returns a cookie's value, and expires the cookie.
func (rc *requestContext) consumeCookie(name cookieName) string {
	value := rc.getCookie(name)
	if value != "" {
		rc.setCookie(name, "", -time.Second)
	}
	return value
}
