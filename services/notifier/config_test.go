package notifier

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

const sampleConfig = `channels:
  mail:
    type: email
    server: smtp.example.com:587
    from: Devir <devir@example.com>
    username: devir
    password: {env: DEVIR_TEST_PASSWORD}
    send: [asks, reminders]
  chat:
    type: slack
    bot_token: {file: bot}
    app_token: {file: app}
    users: {hr_manager: U012AB3CD}
    every: 5 minutes
  hook:
    type: webhook
    url: https://example.com/hook
    secret: {file: signing}
`

func loadConfigText(t *testing.T, text string) ([]*Channel, error) {
	t.Setenv("DEVIR_TEST_PASSWORD", "hunter2")
	data := t.TempDir()
	for name, content := range map[string]string{
		ConfigFile: text, "bot": "xoxb-hunter2\n", "app": "\ufeffxapp-hunter2\r\n", "signing": "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
	} {
		if err := os.WriteFile(filepath.Join(data, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return LoadChannels(data)
}

func TestLoadChannelsAcceptsBOMAndCRLF(t *testing.T) {
	for _, text := range []string{sampleConfig, "\ufeff" + strings.ReplaceAll(sampleConfig, "\n", " \r\n")} {
		channels, err := loadConfigText(t, text)
		if err != nil {
			t.Fatal(err)
		}
		mail, chat, hook := channels[0], channels[1], channels[2]
		expect.Equal(t, "the password", mail.sender.(*emailSender).password, "hunter2")
		expect.Equal(t, "the TLS mode", mail.sender.(*emailSender).tlsMode, startTLS)
		expect.Equal(t, "the topics of mail", fmt.Sprint(mail.Send), "[asks reminders]")
		expect.Equal(t, "the interval of chat", chat.Every, schemas.Duration(5*time.Minute))
		expect.Equal(t, "the server of hook", hook.Server, "example.com")
		expect.Equal(t, "the topics of hook", fmt.Sprint(hook.Send), fmt.Sprint(allTopics))
	}
}

func TestLoadChannelsReportsLineAndCauseWithoutSecrets(t *testing.T) {
	for _, c := range []struct{ old, new, expected string }{
		{"channels:", "chanels:", ":1: unknown key `chanels`\n    fix: did you mean `channels`?"},
		{sampleConfig, "", ":1: the key `channels` is missing"},
		{"type: email", "type: mail", ":3: `mail` is not one of the choices"},
		{"    type: email\n", "", ":2: the key `type` is missing"},
		{":587", "", ":4: the server is not a host and a port"},
		{"smtp.example", "devir:hunter2@smtp.example", ":4: the server is not a host and a port"},
		{"<devir@example.com>", "", ":5: `Devir` is not an e-mail address"},
		{"    username: devir\n", "", ":6: username and password go together"},
		{"send: [asks, reminders]", "oauth: {client_id: a}", ":7: password and oauth are alternatives"},
		{"password: {env: DEVIR_TEST_PASSWORD}", "oauth: {client_id: a, client_secret: {file: bot}}", ":7: the key `token_url` is missing"},
		{"password: {env: DEVIR_TEST_PASSWORD}", "oauth: {client_secret: hunter2}", ":7: a secret is given by reference"},
		{"password: {env: DEVIR_TEST_PASSWORD}", `oauth: {token_url: "http://example.com/token"}`, ":7: this URL is beyond loopback"},
		{"{env: DEVIR_TEST_PASSWORD}", "hunter2", ":7: a secret is given by reference"},
		{"DEVIR_TEST_PASSWORD", "hunter2", ":7: a secret is given by reference"},
		{"DEVIR_TEST_PASSWORD", "DEVIR_TEST_UNSET", ":7: the variable DEVIR_TEST_UNSET is not set"},
		{"send: [asks, reminders]", "tls: none", ":8: the server is beyond loopback"},
		{"send: [asks, reminders]", "send: [asks, remindrs]", "did you mean `reminders`?"},
		{"send: [asks, reminders]", "people: []", ":8: the list `people` is empty"},
		{"send: [asks, reminders]", "people:", ":8: the key `people` has no value"},
		{"send: [asks, reminders]", "content: maybe", ":8: content cannot be `maybe`"},
		{"send: [asks, reminders]", "burst: 0", ":8: `0` is not a whole number in range"},
		{"  chat:", "  Mail:", ":9: the key `Mail` repeats line 2"},
		{"  chat:", "  my.chat:", ":9: `my.chat` cannot be a channel's name"},
		{"{file: bot}", "{file: app}", ":11: the bot_token does not start with xoxb-"},
		{"{file: bot}", "{file: xoxb-hunter2}", ":11: the file named here cannot be read"},
		{"U012AB3CD", "U012AB3CD, coo: U012AB3CD", ":13: the member `U012AB3CD` is listed twice"},
		{"U012AB3CD", "general", ":13: this is not a member id"},
		{"5 minutes", "5", ":14: `5` is not a duration above zero"},
		{"https://example", "http://example", ":17: this URL is beyond loopback"},
		{"https://example", "https://devir:hunter2@example", ":17: this URL holds a credential"},
		{"{file: signing}", "{file: bot}", ":18: this secret is not whsec_"},
		{"secret: {file: signing}", "secret:hunter2", ":18: this is not valid YAML"},
	} {
		_, err := loadConfigText(t, strings.Replace(sampleConfig, c.old, c.new, 1))
		expect.Contains(t, fmt.Sprint(err), c.expected)
		expect.NotContains(t, fmt.Sprint(err), "hunter2")
	}
}
