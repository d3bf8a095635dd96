package config_test

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/config"
)

const (
	webhookSecret = "whsec_hunter2hunter2hunter2hunter2hunter2h"
	webhook       = `
[database]
url = "postgres://db.example/qilbee"
[vault]
address = "https://vault.example"
[webhooks.on-call]
url = "https://hooks.example/hunter2"
`
)

func TestAWebhooksSecretComesFromAFileOrAVariable(t *testing.T) {
	text := webhook + fmt.Sprintf(
		"types = ['call.unknown']\ntenants = ['acme']\n[webhooks.chat]\nurl_file = %q\nsecret_file = %q",
		file(t, "https://chat.example\n", 0o600), file(t, webhookSecret+"\n", 0o600),
	)
	c, err := config.Load(file(t, text, 0o644), []string{"QILBEED_WEBHOOKS_ON_CALL_SECRET=" + webhookSecret})
	want := []refserver.Webhook{
		{Name: "chat", URL: "https://chat.example", Secret: webhookSecret},
		{
			Name: "on-call", URL: "https://hooks.example/hunter2", Secret: webhookSecret,
			Types: []contracts.NotificationType{contracts.NotifyCallUnknown}, Tenants: []string{"acme"},
		},
	}
	if got := c.Webhooks.List(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

// Load only reads, so none of these hosts is contacted.
func TestABadWebhookIsRefusedByName(t *testing.T) {
	const variable, whole = "QILBEED_WEBHOOKS_ON_CALL_", webhook + "secret = '" + webhookSecret + "'\n"
	for _, test := range []struct {
		text           string
		mode           os.FileMode
		variable, says string
	}{
		{webhook, 0o600, "", "set either webhooks.on-call.secret or webhooks.on-call.secret_file"},
		{whole + "[webhooks.empty]", 0o600, "", "set either webhooks.empty.url"},
		{whole, 0o644, "", "chmod 600"},
		{webhook, 0o600, variable + "SECRET_FILE=" + file(t, webhookSecret, 0o604), "chmod 600"},
		{whole, 0o600, variable + "SECRET=hunter2h", "webhook on-call: its secret must be 24 to 64"},
		{whole, 0o600, variable + "URL=https://me:hunter2@%zz", "webhook on-call: its url must"},
		{whole, 0o600, variable + "URL=http://me:hunter2@hooks.example", "allow_plaintext"},
		{whole, 0o600, "QILBEED_WEBHOOKS_OTHER_SECRET=hunter2", "unknown setting"},
		{whole + "types = ['call.lost']", 0o600, "", `"call.lost" is not a type`},
		{whole + "tenants = ['a b']", 0o600, "", "webhook on-call"},
	} {
		_, err := config.Load(file(t, test.text, test.mode), []string{test.variable})
		if err == nil || !strings.Contains(err.Error(), test.says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, test.says)
		}
	}
}
