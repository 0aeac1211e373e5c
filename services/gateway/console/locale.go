package console

import (
	"cmp"
	"fmt"
	"html"
	"html/template"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/language"

	"github.com/devir-dev/devir/internal/clock"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

type languageCode string

const (
	english languageCode = "en"
	turkish languageCode = "tr"
)

var languageMatcher = language.NewMatcher([]language.Tag{language.English, language.Turkish})

// chooseLanguage prefers chosen, the person's setting, to accepted, the Accept-Language header.
func chooseLanguage(selected, accepted string) languageCode {
	_, i := language.MatchStrings(languageMatcher, selected, accepted)
	return [...]languageCode{english, turkish}[i]
}

// locale formats values in one language, with the names and the time zone of one version of the organisation.
type locale struct {
	lang languageCode
	// org is nil if the request has no session.
	org        *policy.Organisation
	orgVersion int
	// environment is a pointer, so that a locale can be a map key.
	environment *environment
}

// environment is what all locales of one console share.
type environment struct {
	clock      *clock.Clock
	fieldCache fieldCache
}

func (l locale) buildFuncMap() template.FuncMap {
	return template.FuncMap{
		"describeAskReason":     l.describeAskReason,
		"describeResultOutcome": l.describeResultOutcome,
		"describeRouting":       l.describeRouting,
		"describeType":          l.describeType,
		"formatAbsoluteTime":    l.formatAbsoluteTime,
		"formatCount":           l.formatCount,
		"formatFactValue":       render.FormatFactValue,
		"formatEvaluatedValue":  l.formatEvaluatedValue,
		"formatInput":           l.formatInput,
		"formatLabel":           l.formatLabel,
		"formatName":            l.formatName,
		"formatNameHTML":        l.formatNameHTML,
		"formatNames":           l.formatNames,
		"formatRelativeTime":    l.formatRelativeTime,
		"formatRequestTitle":    l.formatRequestTitle,
		"formatResult":          l.formatResult,
		"formatServerMessage":   l.formatServerMessage,
		"formatSpend":           l.formatSpend,
		"translate":             l.translate,
		"translateHTML":         l.translateHTML,

		"formatUserText":  formatUserText,
		"renderGuidance":  renderGuidance,
		"summarizeFields": summarizeFields,
		"truncate":        truncate.RunesWithEllipsis,
		"subtract":        func(a, b int) int { return a - b },
		"formatDuration":  func(d schemas.Duration) string { return l.formatDuration(time.Duration(d)) },
		"isDueSoon":       func(t time.Time) bool { return l.environment.clock.Until(t) < time.Hour },
	}
}

// translate looks up an English text in the locale's language, and substitutes args for its %s verbs.
func (l locale) translate(text string, args ...string) string {
	if l.lang == turkish {
		text = cmp.Or(turkishTexts[text], text)
	}
	if len(args) == 0 {
		return text
	}
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg
	}
	return fmt.Sprintf(text, values...)
}

// translateHTML is translate with HTML arguments. The texts themselves contain no markup.
func (l locale) translateHTML(text string, parts ...template.HTML) template.HTML {
	args := make([]string, len(parts))
	for i, part := range parts {
		args[i] = string(part)
	}
	return template.HTML(l.translate(text, args...))
}

// formatServerMessage translates a message of the gateway if the console has the same text, and otherwise marks it as English.
func (l locale) formatServerMessage(message string) template.HTML {
	if translated := l.translate(message); translated != message || l.lang == english {
		return formatUserText(translated)
	}
	return `<span lang="en">` + formatUserText(message) + `</span>`
}

// formatLabel returns the display name of an enumeration value, or the value itself if labels has none.
func (l locale) formatLabel(kind string, value any) string {
	text := fmt.Sprint(value)
	return cmp.Or(labels[kind+"."+text].forLanguage(l.lang), text)
}

// formatName returns the display name of a person or an agent, or the truncated id if there is neither.
func (l locale) formatName(id string) string {
	if p := l.org.Person(id); p != nil {
		return cmp.Or(p.Name, humanizeName(p.ID))
	}
	if a := l.org.Agent(id); a != nil {
		return cmp.Or(a.Name, humanizeName(a.ID))
	}
	return truncate.RunesWithEllipsis(id, 64)
}

func (l locale) formatNameHTML(id string) template.HTML {
	return `<b>` + formatUserText(l.formatName(id)) + `</b>`
}

func (l locale) formatNames(ids []string) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = l.formatName(id)
	}
	return strings.Join(names, ", ")
}

// formatRequestTitle returns "<from> asks <to> for <skill>". skill is untrusted text, so it gets an element of its own.
func (l locale) formatRequestTitle(from, to, skill string) template.HTML {
	return l.translateHTML("%s asks %s for %s", l.formatNameHTML(from), l.formatNameHTML(to), `<span class="skill">`+formatUserText(truncate.RunesWithEllipsis(skill, 64))+`</span>`)
}

func (l locale) formatCount(n int) string { return l.formatNumber(strconv.Itoa(n)) }

var decimalPattern = regexp.MustCompile(`^(-?)(\d+)(?:\.(\d+))?$`)

// formatNumber inserts the locale's group separators and decimal mark into a decimal, without rounding.
func (l locale) formatNumber(text string) string {
	parts := decimalPattern.FindStringSubmatch(text)
	if parts == nil {
		return text
	}
	group, point := ",", "."
	if l.lang == turkish {
		group, point = point, group
	}
	var b strings.Builder
	b.WriteString(parts[1])
	for i, digit := range parts[2] {
		if i > 0 && (len(parts[2])-i)%3 == 0 {
			b.WriteString(group)
		}
		b.WriteRune(digit)
	}
	if parts[3] != "" {
		b.WriteString(point + parts[3])
	}
	return b.String()
}

// formatDuration rounds d to days, hours, minutes or seconds.
func (l locale) formatDuration(d time.Duration) string {
	countUnits := func(unit time.Duration) string { return l.formatCount(int(d.Round(unit) / unit)) }
	switch {
	case d >= 47*time.Hour:
		return l.translate("%s days", countUnits(24*time.Hour))
	case d >= 2*time.Hour:
		return l.translate("%s h", countUnits(time.Hour))
	case d >= time.Minute:
		return l.translate("%s min", countUnits(time.Minute))
	case d > 0 && d < time.Second:
		return l.translate("%s s", "< 1")
	}
	return l.translate("%s s", countUnits(time.Second))
}

func (l locale) formatDate(t time.Time, layout string) string {
	t = t.In(l.org.Location)
	text := t.Format(layout)
	if l.lang == turkish {
		return strings.Replace(text, t.Format("Jan"), turkishMonths[t.Month()-1], 1)
	}
	return text
}

const dateTimeLayout = "2 Jan 2006, 15:04"

func (l locale) formatTimeElement(t time.Time, text string) template.HTML {
	return template.HTML(fmt.Sprintf(`<time datetime="%s" title="%s">%s</time>`,
		t.UTC().Format(time.RFC3339), html.EscapeString(l.formatDate(t, dateTimeLayout+":05 MST")), html.EscapeString(text)))
}

func (l locale) formatAbsoluteTime(t time.Time) template.HTML {
	return l.formatTimeElement(t, l.formatDate(t, dateTimeLayout))
}

// formatRelativeTime returns a time element with a text such as "in 5 min" or "2 h ago".
func (l locale) formatRelativeTime(t time.Time) template.HTML {
	switch d := l.environment.clock.Until(t); {
	case d > 0:
		return l.formatTimeElement(t, l.translate("in %s", l.formatDuration(max(d, time.Minute))))
	case d > -time.Minute:
		return l.formatTimeElement(t, l.translate("just now"))
	default:
		return l.formatTimeElement(t, l.translate("%s ago", l.formatDuration(-d)))
	}
}
