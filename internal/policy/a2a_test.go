package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
)

const textFields = `question | do | text | request
tone | do | text | request, optional
n | other | whole number | request
note | other | text | request
reply | do | text | result`

func TestLoadPlainTextSetting(t *testing.T) {
	before := policyFixture{fields: textFields}.mustLoad(t)
	after := policyFixture{frontMatter: "DÜZ_METİN: Do.Question", fields: textFields}.mustLoad(t)
	offer := after.ListAgentInfo("asker")[0]
	expect.Equal(t, "plain_text", fmt.Sprint(offer.PlainText), "&{do question}")
	expect.Equal(t, "the difference", Diff(before, after)[0].Message, "plain_text of worker goes from none to do.question.")
	expect.Equal(t, "the fields for text", after.Policy("worker").FindTextResultField("do")+after.Policy("worker").FindTextResultField("other"), "reply")

	for setting, expected := range map[string]string{
		"do":          "a skill and one of its text fields",
		"[do, other]": "a skill and one of its text fields",
		"doo.tone":    "did you mean `do`?",
		"do.questoin": "did you mean `question`?",
		"do.reply":    "no request field",
		"other.n":     "is not text",
		"other.note":  "also needs the field `n`",
	} {
		assertLoadProblem(t, policyFixture{frontMatter: "plain_text: " + setting, fields: textFields}.buildFiles(), expected, "plain_text")
	}
	assertLoadProblem(t, policyFixture{frontMatter: "plain_text: do.question", skills: "do | nobody\nother | anyone", fields: textFields}.buildFiles(), "nobody may ask", "plain_text")
}

func TestLoadRemoteAgent(t *testing.T) {
	remote := func(settings string) Files {
		files := policyFixture{}.buildFiles()
		files[orgFile] = strings.Replace(testOrgYAML, "worker: {", "worker: {a2a: "+settings+", ", 1)
		return files
	}
	o := mustLoad(t, remote("{adres: https://agents.example.com/w, kimlik_bilgisi: partner}"))
	expect.Contains(t, Diff(policyFixture{}.mustLoad(t), o)[0].Message, "from none to https://agents.example.com/w with the credential partner")
	mustLoad(t, remote("{url: http://agents.example.com}"))
	mustLoad(t, remote("{url: 'http://[::1]:8080', credential: partner}"))

	for settings, expected := range map[string]string{
		"{}":                       "needs an https or http url",
		"{url: file:///card.json}": "needs an https or http url",
		"{url: https://me:word@agents.example.com}":                      "has a user",
		"{url: 'https://agents.example.com?key=1'}":                      "a query",
		"{url: http://agents.example.com, credential: partner}":          "unencrypted",
		"{url: http://127.0.0.1.example.com, credential: partner}":       "unencrypted",
		"{url: https://agents.example.com, credential: ../secrets.json}": "cannot name a credential",
		"{url: https://agents.example.com, credential: HOME}":            "cannot name a credential",
	} {
		assertLoadProblem(t, remote(settings), expected, "a2a")
	}
}
