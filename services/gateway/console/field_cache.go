package console

import (
	"fmt"
	"sync"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/policy/value"
)

// maxCachedSkills bounds a fieldCache, which is emptied when it is full.
const maxCachedSkills = 4096

// fieldCache holds the Fields of skills in earlier versions of the organisation. It is safe for concurrent use.
type fieldCache struct {
	// compile returns one version. It returns nil and no error if that version no longer compiles.
	compile func(version int) (*policy.Organisation, error)

	mu    sync.Mutex
	types map[skillVersion]skillTypes
	// lastOrg is version lastVersion, compiled. Adjacent rows of a list usually share a version.
	lastVersion int
	lastOrg     *policy.Organisation
}

type skillVersion struct {
	version      int
	agent, skill string
}

type skillTypes struct{ input, result *value.Type }

// findSkillTypes returns undeclared types if org is nil or lacks the agent.
func findSkillTypes(org *policy.Organisation, agent, skill string) skillTypes {
	if org == nil || org.Policy(agent) == nil {
		return skillTypes{undeclaredType, undeclaredType}
	}
	input, result := org.Policy(agent).FieldTypes(skill)
	return skillTypes{input, result}
}

func (c *fieldCache) loadTypes(key skillVersion) (skillTypes, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	types, cached := c.types[key]
	if cached {
		return types, nil
	}
	if c.lastVersion != key.version {
		org, err := c.compile(key.version)
		if err != nil {
			return types, fmt.Errorf("load version %d of the organisation: %w", key.version, err)
		}
		c.lastVersion, c.lastOrg = key.version, org
	}
	if c.types == nil || len(c.types) == maxCachedSkills {
		c.types = map[skillVersion]skillTypes{}
	}
	c.types[key] = findSkillTypes(c.lastOrg, key.agent, key.skill)
	return c.types[key], nil
}

// loadSkillTypes returns a skill's Fields in the version of the organisation that evaluated a delegation, but with
// the currencies in which it was requested. version is 0 if none did, and the values are then shown without units.
func (l locale) loadSkillTypes(version int, currencies map[string]string, agent, skill string) (types skillTypes, err error) {
	switch version {
	case 0:
		types = findSkillTypes(nil, agent, skill)
	case l.orgVersion:
		types = findSkillTypes(l.org, agent, skill)
	default:
		types, err = l.environment.fieldCache.loadTypes(skillVersion{version, agent, skill})
	}
	if err != nil {
		return types, err
	}
	return skillTypes{policy.ReplaceCurrencies(types.input, currencies), policy.ReplaceCurrencies(types.result, currencies)}, nil
}
