package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

// The ids in a new organisation, unless Options has others.
const (
	defaultResponsible = "owner"
	defaultRequester   = "assistant"
)

const newOrgTemplate = `# Who is in the organisation, and who may hand work to whom.

people:
  %s: {roles: [admin, auditor]}

agents:
`

var idPattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Validate checks the form of the ids, which become paths and YAML. Import calls it too.
func (o Options) Validate() error {
	for _, id := range append([]string{o.Agent, cmp.Or(o.Responsible, defaultResponsible)}, o.From...) {
		if !idPattern.MatchString(id) {
			return fmt.Errorf("%q is not an id: --agent, --responsible and --from take 1 to 64 of A-Z a-z 0-9 _ -", id)
		}
	}
	return nil
}

// addAgent creates org.yaml, the agent and its endpoint, each if it is missing.
func (im *importer) addAgent() error {
	if err := im.options.Validate(); err != nil {
		return err
	}
	if _, exists := im.files[orgPath]; !exists {
		im.isNewOrg, im.files[orgPath] = true, fmt.Sprintf(newOrgTemplate, cmp.Or(im.options.Responsible, defaultResponsible))
	}
	if err := im.parseHierarchy(); err != nil {
		return err
	}
	agent := im.hierarchy.Agent(im.options.Agent)
	if agent == nil {
		responsible, err := im.chooseResponsible()
		if err != nil {
			return err
		}
		agent = &org.Agent{ID: im.options.Agent, Responsible: responsible}
		if err := im.insertPairs([]yamlKey{agentsKey, newIDKey(agent.ID)}, yamlPair{keyword.ResponsibleID.English, responsible}); err != nil {
			return err
		}
	}
	im.report.Agent, im.report.Responsible = agent.ID, agent.Responsible
	if id, _ := im.hierarchy.ResolveID(im.options.Responsible); im.options.Responsible != "" && id != agent.Responsible {
		im.report.addKept("", "org.yaml names %s as responsible, not %s", agent.Responsible, im.options.Responsible)
	}
	return im.addRemote(agent)
}

func (im *importer) parseHierarchy() error {
	file := source.NewFile(orgPath, im.files[orgPath])
	im.hierarchy, _ = org.Parse(file)
	if im.hierarchy == nil || (len(file.Problems) > 0 && !im.isNewOrg) {
		return file.Problems.Sorted()
	}
	return nil
}

func (im *importer) chooseResponsible() (string, error) {
	people := im.hierarchy.PersonIDs()
	switch {
	case im.options.Responsible != "":
		id, err := im.hierarchy.RequirePerson(im.options.Responsible)
		if err != nil {
			return "", fmt.Errorf("--responsible %s is not a person in org.yaml, which has: %s", im.options.Responsible, source.JoinNames(people))
		}
		return id, nil
	case len(people) == 1:
		return people[0], nil
	}
	return "", fmt.Errorf("--responsible is required: name the person who answers for %s, one of: %s", im.options.Agent, source.JoinNames(people))
}

// addRemote never replaces an endpoint, since the agent's credential would then go to another host.
func (im *importer) addRemote(agent *org.Agent) error {
	remote := im.service.Remote
	if remote.Credential == "" {
		remote.Header = "" // It was only for the import's own token.
	}
	switch {
	case remote.Protocol == "":
		return nil
	case agent.Remote.Protocol == "":
		im.isNewRemote = true
	case agent.Remote.Protocol != remote.Protocol:
		return fmt.Errorf("%s has `%s` in org.yaml, and this service needs `%s`: choose another --agent", agent.ID, agent.Remote.Protocol, remote.Protocol)
	case agent.Remote.URL != remote.URL || (remote.Credential != "" && agent.Remote != remote):
		im.report.addKept("", "org.yaml sends jobs to %s, not to %s", agent.Remote, remote)
		return nil
	default:
		return nil
	}
	var pairs []yamlPair
	for _, pair := range []yamlPair{{"url", remote.URL}, {"card", remote.Card}, {"credential", remote.Credential}, {"header", remote.Header}} {
		if pair.value != "" {
			pairs = append(pairs, yamlPair{pair.key, strconv.Quote(pair.value)})
		}
	}
	return im.insertPairs(im.getRemotePath(), pairs...)
}

func (im *importer) getRemotePath() []yamlKey {
	protocol := keyword.Find(string(im.service.Remote.Protocol), keyword.A2A, keyword.MCP, keyword.HTTP)
	return []yamlKey{agentsKey, newIDKey(im.report.Agent), keyword.ListSpellings(protocol)}
}

func (im *importer) addRoutes() error {
	if len(im.routes) == 0 {
		return nil
	}
	return im.insertPairs(append(im.getRemotePath(), keyword.ListSpellings(keyword.Routes)), im.routes...)
}

func (im *importer) addRequesters() error {
	requesters := im.options.From
	if len(requesters) == 0 && im.isNewOrg {
		requesters = []string{defaultRequester}
	}
	for _, requester := range requesters {
		if err := im.parseHierarchy(); err != nil {
			return err
		}
		if err := im.addRequester(requester); err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) addRequester(requester string) error {
	id, exists := im.hierarchy.ResolveID(requester)
	if !exists {
		id = requester
	}
	if id == im.report.Agent {
		return fmt.Errorf("--from %s is the imported agent itself: name the agent that calls it", id)
	}
	im.report.From = append(im.report.From, id)
	section := agentsKey
	switch {
	case !exists:
		im.files[im.findPolicyPath(id)] = cmp.Or(im.files[im.findPolicyPath(id)], "---\ncapacity: 0\n---\n")
		im.report.addAdded("", "the agent %s, which only requests", id)
		return im.insertPairs([]yamlKey{agentsKey, newIDKey(id)},
			yamlPair{keyword.ResponsibleID.English, im.report.Responsible}, yamlPair{keyword.DelegatesTo.English, "[" + im.report.Agent + "]"})
	case slices.Contains(im.hierarchy.DelegatesTo(id), im.report.Agent):
		return nil
	case im.hierarchy.Person(id) != nil:
		section = keyword.ListSpellings(keyword.People)
	}
	im.report.addAdded("", "%s may delegate to %s", id, im.report.Agent)
	return im.editOrg(func(text string) (string, error) {
		return insertListItem(text, []yamlKey{section, newIDKey(id), keyword.ListSpellings(keyword.DelegatesTo)}, im.report.Agent)
	})
}

var agentsKey yamlKey = keyword.ListSpellings(keyword.Agents)

func newIDKey(id string) yamlKey { return yamlKey{id} }

func (im *importer) insertPairs(path []yamlKey, pairs ...yamlPair) error {
	return im.editOrg(func(text string) (string, error) { return insertPairs(text, path, pairs) })
}

func (im *importer) editOrg(edit func(string) (string, error)) (err error) {
	im.files[orgPath], err = editText(im.files[orgPath], edit)
	return err
}
