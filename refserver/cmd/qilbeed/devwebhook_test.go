package main

import "testing"

func TestDevKeepsItsWebhooksSecret(t *testing.T) {
	o := devOptions{data: t.TempDir(), webhook: "http://localhost:9000/hook"}
	first, err := o.webhooks()
	if err != nil {
		t.Fatal(err)
	}
	if second, err := o.webhooks(); err != nil || second[0].Secret != first[0].Secret {
		t.Errorf("the second start has another secret, or failed: %v", err)
	}
	o.webhook = "localhost:9000"
	if _, err := o.webhooks(); err == nil {
		t.Error("a URL with no scheme was taken")
	}
}
