package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/policy/sensitive"
	"github.com/devir-dev/devir/internal/testing/expect"
)

// testToken is concatenated, like every secret in this file, so that no scanner reports the source.
const testToken = "gh" + "p_" + "a1B2c3D4e5F6g7H8i9" + "J0k1L2m3N4o5P6q7R8"

func TestContainsPII(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"4111111111111111", "card 4111 1111 1111 1111 12/29", "ref 12 5555-5555-5555-4444.", "3782 822463 10005", "４１１１　１１１１　１１１１　１１１１",
		"4111\u200b1111\u00a0 1111–1111", "TR33 0006 1005 1978 6457 8413 26", "iban:de89370400440532013000,", "GB82-WEST-1234-5698-7654-32",
		"TCKN 10000000146", "100 000 001 46", "١٠٠٠٠٠٠٠١٤٦", "Ayşe.Yılmaz@örnek.com.tr.", "<a+b@example.org>", "a＠example.com", "123-45-6789", "SSN: 123456789",
		"+90 532 123 45 67", "+14155552671", "+1 (415) 555-2671", "(415) 555-2671", "415.555.2671", "0532 123 45 67", "0 (212) 555 12 34", "05321234567", "phone: 4155552671",
	} {
		expect.Equal(t, text, sensitive.ContainsPII(text), true)
	}
	for _, text := range []string{
		"", "Refund 1,250.00 USD by 2027-03-01, please.", "4111111111111112", "TR33 0006 1005 1978 6457 8413 27", "10000000147", "000-12-3456", "order 123-456-7890",
		"ORD-4111111111111111", "112-1234567-1234567", "550e8400-e29b-41d4-a716-446655440000", "41111111-1111-1111-8111-111111111111", "2027-03-01T09:00:00+03:00",
		"2027-03-01 09:00:00 +0300", "1798000000000", "20270301090000", "0.4111111111111111", "192.168.100.200", "react@19.1.0", "logo@2x.png", "git@example.com:a/b",
		"123456789", "@ann said so", "up +1234567.89", "100 200 300 400 500",
	} {
		expect.Equal(t, text, sensitive.ContainsPII(text), false)
	}
}

func TestContainsSecret(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"use " + testToken + ".", testToken[:9] + "\u200d" + testToken[9:], "-----BEGIN RSA " + "PRIVATE KEY-----", "AK" + "IA" + "Q3EGRJ7ZN2WX5TBL", "sk" + "-ant-api03-" + strings.Repeat("aB3", 12),
		"ey" + "JhbGciOiJIUzI1NiJ9.ey" + "JzdWIiOiIxIn0.c2ln", "postgres://app:" + "tr0ub4dor@db/x", "DB_PASS" + "WORD=hunter", `{"api_key": "` + `9f8e7d6c5b4a"}`, "Pass" + "word: swordfish",
		"şifre: " + "Gizli123", "Authorization: Bearer " + "9f8e7d6c5b4a39281706", "my password is " + "hunter22!",
	} {
		expect.Equal(t, text, sensitive.ContainsSecret(text), true)
	}
	for _, text := range []string{
		"", "Reset the password: the user forgot it.", "The password is required!", "password: ********", "token: ${API_TOKEN}", "api_key=<your key>", "max_token: 100000000",
		"-----BEGIN PUBLIC KEY-----", "https://example.com:8080/a@b", "postgres://app:$PASSWORD@db", "sk-learn-model-selection-guide", "task-9f8e7d6c5b4a392817069f8e",
		"550e8400-e29b-41d4-a716-446655440000", "next_page_token=Ab12Cd34Ef56", "the bearer of bad news", "PWD=/home/app",
	} {
		expect.Equal(t, text, sensitive.ContainsSecret(text), false)
	}
}

func TestInspectionReadsEveryTextAndQuotesNone(t *testing.T) {
	t.Parallel()
	o := policyFixture{
		frontMatter: "extra_fields: keep",
		fields:      "body | do | text | request, optional\nlines | do | list of text | request, optional\nraw | do | json | request, optional\nitem | do | object | request, optional",
		rules: "R | do | contains_secret(task) or contains_secret(body) or contains_pii(body) or contains_secret(lines) or sır_içerir(raw) or contains_secret(item) | deny\n" +
			"Other | do | given(body) | approve: cfo",
	}.mustLoad(t)
	for _, test := range []struct{ task, input, expected string }{
		{"", "{}", "allow"},
		{testToken, "{}", "deny rule"},
		{"", `{"body": "` + testToken + `"}`, "deny rule"},
		{"", `{"lines": ["a", "` + testToken + `"]}`, "deny rule"},
		{"", `{"raw": [{"a": "\u0067` + testToken[1:] + `"}]}`, "deny rule"},
		{"", `{"item": {"pass` + `word": "hunter22"}}`, "deny rule"},
		{"", `{"body": "` + strings.Repeat("1 a:", 64<<10) + `"}`, "approve: cfo"},
	} {
		request := newRequest(test.input)
		request.Task = test.task
		evaluation := o.Evaluate(request, nil)
		expect.Equal(t, test.input[:min(len(test.input), 30)], formatOutcome(evaluation), test.expected)
		if shown := fmt.Sprint(evaluation.Reason, evaluation.EvaluatedValues); strings.Contains(shown, testToken[4:]) {
			t.Errorf("the verdict quotes the secret: %s", shown)
		}
	}
}
