package notifier

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/schemas"
)

// ConfigFile is the file in a gateway's data directory that lists the channels.
const ConfigFile = "notifications.yaml"

var channelNamePattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// LoadChannels reads ConfigFile and the secrets that it references. The error lists every
// diagnostic, or wraps fs.ErrNotExist if the file is missing.
func LoadChannels(dataDir string) ([]*Channel, error) {
	path := filepath.Join(dataDir, ConfigFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the channels: %w", err)
	}
	if !utf8.Valid(text) || slices.Contains(text, 0) {
		return nil, fmt.Errorf("%s is not UTF-8 text: save it as UTF-8", path)
	}
	f := source.NewFile(path, string(text))
	channels := readChannels(f)
	if len(f.Problems) == 0 {
		return channels, nil
	}
	for i := range f.Problems {
		// The source line may contain a secret.
		f.Problems[i].Text = ""
	}
	return nil, fmt.Errorf("%s has errors:\n%s", ConfigFile, f.Problems.Sorted().Error())
}

func readChannels(f *source.File) (channels []*Channel) {
	root := f.ParseYAML(f.Lines, 1)
	if root == nil {
		return nil
	}
	rootSection := newConfigSection(f, root, root.Line)
	defer rootSection.reportUnknownKeys()
	if pair := rootSection.unread["channels"]; pair.Value != nil && pair.Value.Kind == source.Null {
		// A null "channels" key means no channels. An empty file is an error, since it is probably an accident that would delete every outbox.
		pair.Value.Kind = source.Mapping
	}
	list := rootSection.getRequired("channels")
	if list == nil {
		return nil
	}
	for _, pair := range listDistinctPairs(f, list) {
		if !channelNamePattern.MatchString(pair.Key.Text) {
			f.Errorf(pair.Key.Line, "use up to 64 of A-Z, a-z, 0-9, _ and -", "%s cannot be a channel's name", source.QuoteText(pair.Key.Text))
		}
		channels = append(channels, readChannel(newConfigSection(f, pair.Value, pair.Key.Line), pair.Key.Text))
	}
	return channels
}

func readChannel(s *configSection, name string) *Channel {
	c := &Channel{
		Name: name, Type: readChoice(s.File, s.getRequired("type"), schemas.ChannelTypes...), Send: allTopics, Content: true,
		Burst: 5, Every: schemas.Duration(time.Minute), ReportsEvery: schemas.Duration(time.Hour), maxConcurrency: defaultMaxConcurrency,
	}
	switch c.Type {
	case schemas.ChannelSlack:
		c.sender = readSlack(s, c)
	case schemas.ChannelEmail:
		c.sender = readEmail(s, c)
	case schemas.ChannelWebhook:
		// A webhook's receiver is a program, so its default rate is higher.
		c.Burst, c.Every, c.ReportsEvery = maxDigestItems, schemas.Duration(5*time.Second), schemas.Duration(5*time.Second)
		c.sender = readWebhook(s, c)
	default:
		return c
	}
	readAudience(s, c)
	if n := s.getOptional("burst"); n != nil {
		c.Burst = s.ReadInt(n, 1, maxDigestItems)
	}
	s.readDuration("every", &c.Every)
	s.readDuration("reports_every", &c.ReportsEvery)
	s.reportUnknownKeys()
	c.secrets = s.secrets
	return c
}

func readAudience(s *configSection, c *Channel) {
	if names := s.readList("send"); names != nil {
		c.Send = nil
		for _, n := range names {
			c.Send = append(c.Send, readChoice(s.File, n, allTopics...))
		}
	}
	if names := s.readList("people"); names != nil {
		c.audience = map[string]bool{}
		for _, n := range names {
			c.People, c.audience[keyword.FoldCase(n.Text)] = append(c.People, n.Text), true
		}
		c.referencedPeople = append(c.referencedPeople, c.People...)
	}
	if n := s.getOptional("content"); n != nil {
		var ok bool
		c.Content, ok = keyword.ParseBool(n.Text)
		if !ok {
			s.Errorf(n.Line, "write `true` or `false`", "content cannot be %s", source.QuoteText(n.Text))
		}
	}
}
