package console

import (
	"encoding/json/jsontext"
	"net/url"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/internal/truncate"
)

const (
	// refreshHeader marks a request with which a page's script updates it. Such a request must not consume a notice or a draft.
	refreshHeader = "Devir-Refresh"
	// maxCookieBytes is the longest escaped cookie value. Browsers drop a cookie of over 4096 bytes, name included.
	maxCookieBytes = 3800
)

// notice is the result of a POST, shown once on the page to which it redirects.
type notice struct {
	// Name is the key of its text in labels or warnings, without a prefix.
	Name, Text string
	// IsWarning is set if the form did not have its intended effect.
	IsWarning bool
	// SentValues lists the submitted values, one per line.
	SentValues string
}

// warnings holds the notices of forms that did not have their intended effect.
var warnings = map[string]localizedText{
	"already_ended":     {"It had already ended, so you cancelled nothing.", "Zaten sona ermişti; hiçbir şeyi iptal etmediniz."},
	"already_requested": {"You had already sent this request. No second one was made.", "Bu isteği zaten göndermiştiniz. İkinci bir istek oluşturulmadı."},
	"already_paused":    {"It was already paused.", "Zaten duraklatılmıştı."},
	"not_paused":        {"It had no pause of its own, so nothing changed.", "Kendine ait bir duraklatması yoktu; hiçbir şey değişmedi."},
	"all_paused": {
		"It is still paused, because all agents are. It will work again once an admin resumes all.",
		"Tüm ajanlar duraklatıldığı için hâlâ duraklatılmış durumda. Sistem yöneticisi tümünü sürdürdüğünde yeniden çalışacak.",
	},
	"no_such_session": {"That is not one of your open sessions.", "Bu, açık oturumlarınızdan biri değil."},
	"session_ended":   {"Your session had ended, so nothing was sent. Sign in to continue.", "Oturumunuz sona erdiği için hiçbir şey gönderilmedi. Devam etmek için oturum açın."},
}

func (rc *requestContext) isRefresh() bool { return rc.r.Header.Get(refreshHeader) != "" }

// consumeNotice returns the notice that redirectTo stored in noticeCookie, or nil.
func (rc *requestContext) consumeNotice() *notice {
	if rc.isRefresh() {
		return nil
	}
	name, sent, _ := strings.Cut(rc.consumeCookie(noticeCookie), "\n")
	text, warning := warnings[name]
	if !warning {
		text = labels["notice."+name]
	}
	if text == (localizedText{}) {
		return nil
	}
	return &notice{Name: name, Text: text.forLanguage(rc.lang), IsWarning: warning, SentValues: sent}
}

// normalizeInput returns input as a worker gets it, with the defaults of t applied. An input that violates t is returned unchanged.
func normalizeInput(t *value.Type, input jsontext.Value) jsontext.Value {
	record := value.Reader{AllowUndeclared: true}.Read(input, t)
	if len(record.Violations) > 0 {
		return input
	}
	return record.EncodeJSON(t, len(input))
}

// appendSentValues extends a notice's name, for redirectTo, with the members of input that differ from those of before, which may be nil.
func (l locale) appendSentValues(name string, t *value.Type, input, before jsontext.Value) string {
	earlierMembers := findMemberValues(t, before)
	for i, json := range findMemberValues(t, input) {
		if slices.Equal(json, earlierMembers[i]) {
			continue
		}
		text := strings.Join(strings.Fields(l.formatValue(json, t.Members[i].Type).flattenText()), " ")
		if text == "" {
			text = l.translate("None")
		}
		line := "\n" + truncate.RunesWithEllipsis(humanizeName(t.Members[i].Name), 64) + ": " + truncate.RunesWithEllipsis(text, 200)
		if len(url.QueryEscape(name+line)) > maxCookieBytes {
			return name + "\n…"
		}
		name += line
	}
	return name
}
