package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/policy/datatable"
	"github.com/devir-dev/devir/internal/testing/expect"
)

const (
	customersCSV  = "id,credit,owner\nacme,1200.50,bob\nglobex,5,cfo\ninitech,,\n"
	customersYAML = "data:\n  customers: {key: id, columns: {credit: money USD, owner: person}}\n"
	customerField = "customer | all | text | request\npayee | do | person | request, optional\nowner | do | person | = customers[customer].owner"
)

func buildTableFiles(csv string, fixture policyFixture) Files {
	fixture.orgYAML = customersYAML + fixture.orgYAML
	if fixture.fields == "" {
		fixture.fields = "customer | do | text | request"
	}
	files := fixture.buildFiles()
	files["data/customers.csv"] = csv
	return files
}

func TestSpreadsheetFormsReadAsTheCleanTable(t *testing.T) {
	clean := mustLoad(t, buildTableFiles(customersCSV, policyFixture{}))
	for name, csv := range map[string]string{
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(customersCSV, "\n", "\r\n"),
		"sep line":        "sep=;\nid;credit;owner\nacme;1.200,50;bob\nglobex;5;cfo\ninitech;;\n",
		"no-break space":  strings.Replace(customersCSV, "1200", "1\u00a0200", 1),
		"tabs":            strings.ReplaceAll(customersCSV, ",", "\t"),
		"title and blank": "Customers,,,\n\n ID ,Credit,OWNER,\nacme,\"$1,200.50\",Bob,\nglobex,5 USD,cfo,\ninitech,,,\n,,,\n",
		"other columns":   "note,owner,id,credit\n\"a,\nb\",bob,acme,1200.5\n,cfo,globex,5.00\n,,initech,\n",
	} {
		t.Run(name, func(t *testing.T) {
			expect.Equal(t, "differences", fmt.Sprint(Diff(clean, mustLoad(t, buildTableFiles(csv, policyFixture{})))), "[]")
		})
	}
}

func TestTableErrorsNameTheCause(t *testing.T) {
	for rows, expected := range map[string]string{
		`a,"1,200",bob`:               ":2: column `credit`: `1,200` is ambiguous",
		"a,1.5,bob\nb,\"2,5\",bob":    ":3: column `credit`: `2,5` has another decimal separator",
		"1.23E+11,1,bob":              ":2: column `id`: `1.23E+11` is in scientific notation",
		"a,€5,bob":                    "is not an amount in USD",
		"a,-5,bob":                    "cannot be negative",
		"a,5,eve":                     "column `owner`: `eve` is not the id of a person",
		"a,1,200.50,bob":              ":2: the row has 4 cells",
		"acme,1,bob\n\u0430CME,1,bob": "is a duplicate of the key on line 2",
		",1,bob":                      "the key is empty",
		"\"a,1,bob":                   "not valid CSV",
		"caf\xe9,1,bob":               ":2: the file is not UTF-8",
	} {
		_, err := Load(buildTableFiles("id,credit,owner\n"+rows+"\n", policyFixture{}))
		expect.Contains(t, fmt.Sprint(err), expected)
	}
	_, err := Load(buildTableFiles(buildCustomerRows(0)[:9], policyFixture{}))
	expect.Contains(t, fmt.Sprint(err), "the header has no column `owner`")
	_, err = Load(buildTableFiles(buildCustomerRows(datatable.MaxRows+1), policyFixture{}))
	expect.Contains(t, fmt.Sprint(err), "at most 100000 rows")
}

func TestRulesReadTables(t *testing.T) {
	const overCredit = "customers[customer].credit < 10 USD"
	for _, c := range []struct{ when, customer, expected, message string }{
		{"customer in customers", "ACME ", "approve: ceo", ""},
		{"customer in customers", "other", "allow", ""},
		{"customer not in customers", "other", "approve: ceo", ""},
		{"customer in customers", "\u0430cme", "deny rule_error", "spelled with other characters"},
		{"customer not in customers", "ac\u200bme", "deny rule_error", "spelled with other characters"},
		{overCredit, "acme", "allow", ""},
		{overCredit, "globex", "approve: ceo", ""},
		{overCredit, "other", "deny rule_error", "has no row for that `customer`"},
		{overCredit, "initech", "deny rule_error", "`credit` is empty"},
		{"customer in customers and " + overCredit, "other", "allow", ""},
		{"given(customers[customer].credit) and " + overCredit, "initech", "allow", ""},
		{`customers["globex"].credit == 5 USD`, "other", "approve: ceo", ""},
	} {
		o := mustLoad(t, buildTableFiles(customersCSV, policyFixture{rules: "R | do | `" + c.when + "` | approve: ceo"}))
		evaluation := o.Evaluate(newRequest(`{"customer":"`+c.customer+`"}`), nil)
		expect.Equal(t, c.when+" for "+c.customer, formatOutcome(evaluation), c.expected)
		expect.Contains(t, evaluation.Reason.Message, c.message)
	}
}

func TestDiffCountsRowsWithoutQuotingThem(t *testing.T) {
	fixture := policyFixture{rules: "R | do | count(ever, customers[customer].owner) > 5 | deny"}
	before := mustLoad(t, buildTableFiles(customersCSV, fixture))
	after := mustLoad(t, buildTableFiles("id,credit,owner\nacme,7,bob\nglobex,5,cfo\nhooli,1,bob\numbrella,1,bob\n", fixture))
	expect.Equal(t, "difference", Diff(before, after)[0].Message, "Rows of the data table customers: 2 added, 1 removed, 1 changed.")
	totals := NewTotals()
	totals.SetOrganisation(before)
	expect.Equal(t, "agents whose totals are counted again", fmt.Sprint(totals.SetOrganisation(after)), "[worker]")
}

func TestApproversThatDependOnTheRequest(t *testing.T) {
	for _, c := range []struct{ who, from, input, expected string }{
		{"owner", "asker", `"acme"`, "[[bob]]"},
		{"customers[customer].owner", "asker", `"globex"`, "[[ceo]]"}, // No rule names the field `owner`, so its person is a party.
		{"owner", "asker", `"acme","payee":"bob"`, "[[lead]]"},
		{"signer above originator", "ann", `"acme"`, "[[lead]]"},
		{"başlatan üstündeki signer", "lead", `"acme"`, "[[cfo]]"},
		{"signer above payee", "asker", `"globex","payee":"lead"`, "[[ceo]]"},
		{"signer above originator", "solo", `"acme"`, "no_approver"},
		{"majority of signer", "asker", `"acme"`, "[[ceo cfo lead] [ceo cfo lead]]"},
		{"signer çoğunluğu", "lead", `"acme"`, "[[ceo cfo] [ceo cfo]]"},
		{"majority of signer", "lead", `"globex"`, "[[ceo]]"},
	} {
		o := mustLoad(t, buildTableFiles(customersCSV, policyFixture{fields: customerField, rules: "R | do | always | approve: " + c.who}))
		r := newRequest(`{"customer":` + c.input + `}`)
		r.From = c.from
		evaluation := o.Evaluate(r, nil)
		actual := string(evaluation.Reason.Code)
		if len(evaluation.ApproverGroups) > 0 {
			actual = fmt.Sprint(evaluation.ApproverGroups[0].QuorumSlots)
		}
		expect.Equal(t, c.who+" for "+c.from+" "+c.input, actual, c.expected)
	}
}

func TestRequesterNeverAnswersAsTheOwner(t *testing.T) {
	o := mustLoad(t, buildTableFiles("id,credit,owner\nacme,1,ann\n", policyFixture{fields: customerField, rules: "R | do | always | approve: owner"}))
	r := newRequest(`{"customer":"acme"}`)
	r.From = "ann"
	expect.Equal(t, "verdict", formatOutcome(o.Evaluate(r, nil)), "approve: lead")
}

func TestUnverifiedFieldCannotApprove(t *testing.T) {
	fields := customerField + "\nalias | do | person | = payee\nmixed | do | person | = given(payee) ? payee : owner"
	for _, who := range []string{"payee", "alias", "mixed"} {
		files := buildTableFiles(customersCSV, policyFixture{fields: fields, rules: "R | do | always | approve: " + who})
		assertLoadProblem(t, files, "does not come from a lookup or a data table", who)
	}
}

func TestExceptionApproverFromTable(t *testing.T) {
	o := mustLoad(t, buildTableFiles(customersCSV, policyFixture{
		frontMatter: "exception_approver: owner", fields: "customer | all | text | request\nowner | all | person | = customers[customer].owner",
	}))
	r := newRequest(`{"customer":"globex"}`)
	r.Skill = "unlisted"
	expect.Equal(t, "approvals", fmt.Sprint(o.Evaluate(r, nil).Approvals), "[cfo]")
}

func TestDeputyLimitsApplyToTheFile(t *testing.T) {
	for deputy, expected := range map[string]string{
		"id: cfo, from: 2027-03-01, until: 2027-03-30": "<nil>",
		"id: cfo, from: 2027-03-01, until: 2027-03-31": "max_period",
		"id: cfo": "max_period",
		"id: ann, from: 2027-03-01, until: 2027-03-02": "requires the role signer",
	} {
		files := policyFixture{orgYAML: "deputies: {max_period: 30 days, role: signer}\n"}.buildFiles()
		files[orgFile] = strings.Replace(files[orgFile], "solo: {", "solo: {deputy: {"+deputy+"}, ", 1)
		_, err := Load(files)
		expect.Contains(t, fmt.Sprint(err), expected)
	}
}

func buildCustomerRows(rowCount int) string {
	var csv strings.Builder
	csv.WriteString("id,credit,owner\n")
	for i := range rowCount {
		fmt.Fprintf(&csv, "customer-%d,%d.50,bob\n", i, i)
	}
	return csv.String()
}

// BenchmarkEvaluateWithTable measures one verdict that reads a table of 100,000 rows.
func BenchmarkEvaluateWithTable(b *testing.B) {
	o := mustLoad(b, buildTableFiles(buildCustomerRows(datatable.MaxRows), policyFixture{
		fields: customerField, rules: "Unknown | do | customer not in customers | deny\nCredit | do | customers[customer].credit > 9 USD | approve: owner",
	}))
	r := newRequest(`{"customer":"customer-76543"}`)
	expect.Equal(b, "verdict", formatOutcome(o.Evaluate(r, nil)), "approve: bob")
	b.ReportAllocs()
	for b.Loop() {
		o.Evaluate(r, nil)
	}
}

// BenchmarkLoadTable measures Load for two sizes of table, to show that it is linear.
func BenchmarkLoadTable(b *testing.B) {
	for _, rowCount := range []int{10_000, datatable.MaxRows} {
		files := buildTableFiles(buildCustomerRows(rowCount), policyFixture{})
		b.Run(fmt.Sprint("rows=", rowCount), func(b *testing.B) {
			for b.Loop() {
				mustLoad(b, files)
			}
		})
	}
}
