package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/policy/draft"
	"github.com/devir-dev/devir/internal/protocol/a2acard"
	"github.com/devir-dev/devir/internal/truncate"
)

// keepExtraFields is the setting for a service whose description does not list every member.
const keepExtraFields = "extra_fields: keep"

// FetchA2A reads the card of the A2A agent at endpoint.
func FetchA2A(ctx context.Context, endpoint Endpoint) (service Service, err error) {
	for _, address := range a2acard.ListURLs(endpoint.Remote.URL, endpoint.Remote.Card) {
		var body []byte
		body, err = endpoint.fetchDocument(ctx, address)
		if errors.Is(err, errNotFound) {
			continue
		}
		if err != nil {
			return Service{}, err
		}
		card, err := a2acard.Parse(body, address)
		if err != nil {
			return Service{}, err
		}
		if len(card.SupportedInterfaces) == 0 {
			return Service{}, fmt.Errorf("%s is not an A2A agent card: it names no interface", address)
		}
		service = describeCard(card)
		service.Remote = endpoint.Remote
		service.Remote.Protocol = org.ProtocolA2A
		return service, nil
	}
	return Service{}, fmt.Errorf("%w; give the card's URL with --card", err)
}

// describeCard gives each skill one text field in each direction, since a card has no schemas. It marks no skill as read-only.
func describeCard(card *a2a.AgentCard) Service {
	service := Service{Settings: []string{keepExtraFields}, SharedFields: []draft.Field{
		{Name: "text", Skill: "all", Type: "text", Optional: true, Description: "The message to the agent"},
		{Name: "text", Skill: "all", Type: "text", Optional: true, IsResult: true, Description: "The agent's answer"},
	}}
	for _, skill := range card.Skills {
		service.Operations = append(service.Operations, Operation{Name: deriveSkillName(cmp.Or(skill.ID, skill.Name)), Description: cmp.Or(skill.Description, skill.Name)})
	}
	if len(service.Operations) == 0 {
		service.Operations = []Operation{{Name: "message", Description: card.Description}}
	}
	if len(service.Operations) == 1 && policy.CanDeclareSkill(service.Operations[0].Name) {
		service.Settings = append(service.Settings, "plain_text: "+service.Operations[0].Name+".text")
	}
	return service
}

var nameSeparator = regexp.MustCompile(`[^\pL\p{Nd}_-]+`)

// deriveSkillName returns name if it is valid and has no slash, and otherwise joins its words with underscores.
func deriveSkillName(name string) string {
	if policy.CanDeclareSkill(name) && !strings.Contains(name, "/") {
		return name
	}
	return strings.Trim(nameSeparator.ReplaceAllString(truncate.RunesWithEllipsis(name, 120), "_"), "_")
}
