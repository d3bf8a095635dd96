package main

import (
	"context"
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/signin"
	"github.com/qilbee-tools/platform/storage"
)

func (d *doctor) checkProvider(ctx context.Context, config signin.Config) {
	err := signin.Probe(ctx, config)
	if err != nil {
		err = fmt.Errorf("%.500w\ncheck issuer and ca_file under [sign_in]; "+
			"the issuer must be exactly the provider's, with or without a last slash", err)
	}
	d.report("identity provider: its metadata and keys", err)
}

// checkRules finds rules that admit nobody.
func (d *doctor) checkRules(ctx context.Context, store storage.Store, rules []signin.Rule) {
	var tenants []string
	for _, rule := range rules {
		tenants = append(tenants, rule.Tenant)
	}
	for _, name := range contracts.Union(tenants) {
		d.report("sign-in rules for the tenant "+name, checkTenant(ctx, store, name))
	}
}
