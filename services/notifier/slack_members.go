package notifier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/slack-go/slack"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
)

// memberCacheTTL is how long a look-up is reused for sending. The author of an interaction is always looked up again.
const memberCacheTTL = 10 * time.Minute

// memberCache caches the workspace and the member id of each address, since Slack rate-limits look-ups more tightly than messages.
type memberCache struct {
	mu        sync.Mutex
	createdAt time.Time
	workspace slackWorkspace
	members   map[string]string
}

// withLock calls use under mu, after clearing the cache if it has expired.
func (d *memberCache) withLock(use func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.createdAt) > memberCacheTTL {
		d.createdAt, d.workspace, d.members = time.Now(), slackWorkspace{}, map[string]string{}
	}
	use()
}

// slackWorkspace is where the app is installed. enterpriseID is empty outside Enterprise Grid.
type slackWorkspace struct{ teamID, enterpriseID string }

// hasMember reports whether user belongs to the workspace or, under Enterprise Grid, to its organisation.
// There a user's team_id is that of any one of their workspaces, or the organisation's own id.
func (w slackWorkspace) hasMember(user *slack.User) bool {
	if w.enterpriseID != "" && (user.Enterprise.EnterpriseID == w.enterpriseID || user.TeamID == w.enterpriseID) {
		return true
	}
	return user.TeamID != "" && user.TeamID == w.teamID && !user.IsStranger
}

func (s *slackSender) getWorkspace(ctx context.Context) (workspace slackWorkspace, err error) {
	s.cache.withLock(func() { workspace = s.cache.workspace })
	if workspace != (slackWorkspace{}) {
		return workspace, nil
	}
	self, err := s.api.AuthTestContext(ctx)
	if err != nil {
		return workspace, err
	}
	workspace = slackWorkspace{self.TeamID, self.EnterpriseID}
	s.cache.withLock(func() { s.cache.workspace = workspace })
	return workspace, nil
}

// findConfiguredPerson returns the key of member in users, or "".
func (s *slackSender) findConfiguredPerson(member string) string {
	for person, id := range s.users {
		if id == member {
			return person
		}
	}
	return ""
}

func (s *slackSender) findMemberID(ctx context.Context, to recipient) (member string, err error) {
	member = s.users[keyword.FoldCase(to.ID)]
	if member != "" {
		return member, nil
	}
	if to.Email == "" {
		return "", fmt.Errorf("%s has no email in org.yaml, and is not under users in %s", to.ID, ConfigFile)
	}
	s.cache.withLock(func() { member = s.cache.members[to.Email] })
	if member != "" {
		return member, nil
	}
	user, err := s.api.GetUserByEmailContext(ctx, to.Email)
	if hasSlackErrorCode(err, "users_not_found") {
		return "", fmt.Errorf("no Slack account has the e-mail address of %s", to.ID)
	}
	if err == nil {
		err = s.verifyAccount(ctx, user)
	}
	if err != nil {
		return "", err
	}
	s.cache.withLock(func() { s.cache.members[to.Email] = user.ID })
	return user.ID, nil
}

// verifyAccount returns an error unless the account's e-mail address identifies its holder. Slack leaves
// is_email_confirmed false for an address that comes from the workspace's identity provider, and has no flag for that.
// So a full member's address is accepted, while a guest's or an invitee's must be confirmed.
func (s *slackSender) verifyAccount(ctx context.Context, user *slack.User) error {
	workspace, err := s.getWorkspace(ctx)
	switch {
	case err != nil:
		return err
	case user.ID == "" || !workspace.hasMember(user) || user.IsBot || user.IsAppUser || user.Deleted:
		return fmt.Errorf("the Slack account %s is not that of a person in this workspace", user.ID)
	case !user.IsEmailConfirmed && (user.IsRestricted || user.IsUltraRestricted || user.IsInvitedUser):
		return newUnconfirmedError(user)
	}
	return nil
}

func newUnconfirmedError(user *slack.User) error {
	return fmt.Errorf("the Slack account %s has no confirmed e-mail address, and is not under users in %s", user.ID, ConfigFile)
}

// checkAddressOwner requires that Slack resolves an unconfirmed address to user, and not to another account that has it too.
func (s *slackSender) checkAddressOwner(ctx context.Context, user *slack.User) error {
	if user.IsEmailConfirmed {
		return nil
	}
	owner, err := s.api.GetUserByEmailContext(ctx, user.Profile.Email)
	switch {
	case hasSlackErrorCode(err, "users_not_found"):
		return newUnconfirmedError(user)
	case err != nil:
		return err
	case cmp.Or(owner.Enterprise.ID, owner.ID) != cmp.Or(user.Enterprise.ID, user.ID):
		return newUnconfirmedError(user)
	}
	return nil
}

var errUnknownAccount = errors.New("this Slack account belongs to no person in Devir")

// identifyPerson maps the member id of an interaction to a person. No other field of the payload is trusted.
func (s *slackSender) identifyPerson(ctx context.Context, hierarchy *org.Hierarchy, member string) (*org.Person, error) {
	if item := s.findConfiguredPerson(member); item != "" {
		return getConfiguredPerson(hierarchy, item)
	}
	user, err := s.api.GetUserInfoContext(ctx, member)
	if err != nil {
		return nil, err
	}
	// Under Enterprise Grid an account can have a workspace id and an organisation-wide id, and users may name either.
	if item := cmp.Or(s.findConfiguredPerson(user.ID), s.findConfiguredPerson(user.Enterprise.ID)); item != "" {
		return getConfiguredPerson(hierarchy, item)
	}
	if err := s.verifyAccount(ctx, user); err != nil {
		return nil, err
	}
	var found *org.Person
	for _, person := range hierarchy.People() {
		if !person.HasEmail(user.Profile.Email) || s.users[keyword.FoldCase(person.ID)] != "" {
			continue
		}
		if found != nil {
			return nil, errors.New("two people in Devir have this account's e-mail address")
		}
		found = person
	}
	if found == nil {
		return nil, errUnknownAccount
	}
	if err := s.checkAddressOwner(ctx, user); err != nil {
		return nil, err
	}
	return found, nil
}

func getConfiguredPerson(hierarchy *org.Hierarchy, id string) (*org.Person, error) {
	person := hierarchy.Person(id)
	if person == nil {
		return nil, errUnknownAccount
	}
	return person, nil
}
