package simulator

import (
	"embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

//go:embed org
var templateFiles embed.FS

// The people and workers of all variants. A call by one who is not in the current variant must be rejected.
var (
	people  = []string{"ceo", "head", "ann", "bob", "cem", "dee"}
	workers = []string{"payer", "writer", "helper"}
)

const (
	admin     = "ceo"
	requester = "lead"
)

// orgSettings holds the parameters of the templates in org/.
type orgSettings struct {
	HasCem, HasHelper                            bool
	BobsManager, BobsRoles                       string
	Approver, SecondApprover                     string
	Capacity, Queue, ReviewRounds, DefaultTier   int
	Budget, MaxOpenWrites, LargeAmount, MinScore int
	WhenNotAllowed, Fallback                     string
	// FreezeMinutes is oracle.Rules.FreezeMinutes.
	FreezeMinutes int
	// TableOwner, if set, is the person whom a data table names as the approver of oracle.ListedAmount.
	TableOwner string
	// ExceptionApprover, if set, replaces the common manager.
	ExceptionApprover string
	// HasRefund adds oracle.SkillRefund.
	HasRefund bool
	// Reworded adds a person and prose that no rule depends on.
	Reworded bool
}

var baseline = orgSettings{
	HasCem: true, HasHelper: true, BobsManager: "head", BobsRoles: "finance", Approver: "bob", SecondApprover: "2 of finance",
	Capacity: 2, Queue: 1, ReviewRounds: 1, DefaultTier: 1, Budget: 16, MaxOpenWrites: 3, LargeAmount: 3, MinScore: 5, FreezeMinutes: 2,
}

// variantOverrides lists how each variant differs from the baseline.
var variantOverrides = []struct {
	name  string
	apply func(*orgSettings)
}{
	{"baseline", func(*orgSettings) {}},
	{"tighter", func(s *orgSettings) {
		s.Budget, s.MaxOpenWrites, s.LargeAmount, s.MinScore, s.ReviewRounds, s.FreezeMinutes = 8, 2, 1, 8, 0, 4
	}},
	{"looser", func(s *orgSettings) {
		s.Budget, s.MaxOpenWrites, s.LargeAmount, s.MinScore, s.Capacity, s.FreezeMinutes = 40, 6, 6, 3, 3, 0
	}},
	{"one slot", func(s *orgSettings) { s.Capacity, s.Queue = 1, 2 }},
	{"no queue", func(s *orgSettings) { s.Capacity, s.Queue, s.ReviewRounds = 1, 0, 0 }},
	{"without cem", func(s *orgSettings) { s.HasCem = false }},
	{"without helper", func(s *orgSettings) { s.HasHelper = false }},
	{"bob moves", func(s *orgSettings) { s.BobsManager, s.BobsRoles = "ceo", "editor" }},
	{"another approver", func(s *orgSettings) { s.Approver = "dee" }},
	{"another approver, without cem", func(s *orgSettings) { s.Approver, s.HasCem = "dee", false }},
	{"two approvers", func(s *orgSettings) { s.SecondApprover = "ann" }},
	{"in person", func(s *orgSettings) { s.Approver = "bob in person" }},
	{"a table", func(s *orgSettings) { s.TableOwner, s.SecondApprover = "head", "majority of finance" }},
	{"another table", func(s *orgSettings) {
		s.TableOwner, s.Approver, s.ExceptionApprover = "dee", "treasurer above originator", "ceo"
	}},
	{"another default", func(s *orgSettings) { s.DefaultTier = 2 }},
}

// orgVariant is one version of the simulated organisation. All runs share it.
type orgVariant struct {
	oracle.Rules
	name, digest string
	files        policy.Files
}

// getOrgVariants compiles the variants once. It panics if one does not compile.
var getOrgVariants = sync.OnceValue(func() []*orgVariant {
	templates := template.Must(template.ParseFS(templateFiles, "org/*"))
	var all []*orgVariant
	for _, change := range variantOverrides {
		s := baseline
		change.apply(&s)
		for _, s.Reworded = range []bool{false, true} {
			files := s.renderFiles(templates)
			compiled, err := policy.Compile(files)
			if err != nil {
				panic(fmt.Sprintf("the variant %q does not compile: %v", change.name, err))
			}
			rules := oracle.Rules{Organisation: compiled, Name: change.name, Budget: s.Budget, MaxOpenWrites: s.MaxOpenWrites, MaxHighUrgencyAge: 2 * time.Minute}
			rules.FreezeMinutes = s.FreezeMinutes
			rules.TableOwner = s.TableOwner
			name := change.name
			if s.Reworded {
				name += ", reworded"
			}
			all = append(all, &orgVariant{rules, name, schemas.OrgDigest(files), files})
		}
	}
	return all
})

func (s orgSettings) renderFiles(templates *template.Template) policy.Files {
	renderTemplate := func(name string) string {
		var text strings.Builder
		if err := templates.ExecuteTemplate(&text, name, s); err != nil {
			panic(err)
		}
		return text.String()
	}
	files := policy.Files{"org.yaml": renderTemplate("org.yaml.tmpl"), "agents/lead/policy.md": "---\ncapacity: 0\n---\n"}
	if s.TableOwner != "" {
		files["data/amounts.csv"] = fmt.Sprintf("amount,owner\n%d,%s\n", oracle.ListedAmount, s.TableOwner)
	}
	addWorker := func(id, whenNotAllowed, fallback string) {
		s.WhenNotAllowed, s.Fallback, s.HasRefund = whenNotAllowed, fallback, id == "payer"
		files["agents/"+id+"/policy.md"] = renderTemplate("policy.md.tmpl")
	}
	addWorker("payer", "ask", "ask")
	addWorker("writer", "redirect payer", "redirect payer")
	if s.HasHelper {
		addWorker("helper", "reject", "reject")
	}
	return files
}

func findOrgVariant(digest string) *orgVariant {
	for _, v := range getOrgVariants() {
		if v.digest == digest {
			return v
		}
	}
	return nil
}

func getOrgVariantByName(name string) *orgVariant {
	variants := getOrgVariants()
	return variants[slices.IndexFunc(variants, func(v *orgVariant) bool { return v.name == name })]
}
