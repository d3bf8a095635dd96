package vault

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Check says what, if anything, keeps secrets under a name from being read and written. It writes nothing.
func (s *Secrets) Check(ctx context.Context, name string) error {
	status, err := s.client.Sys().SealStatusWithContext(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("%w: check its address and certificate", s.failed(err))
	case status.Sealed:
		return errors.New("it is sealed: run vault operator unseal")
	}
	if failure := s.loginFailure.Load(); failure != nil {
		return *failure
	}
	if err := s.checkPolicy(ctx, "data", name, "create", "read", "update"); err != nil {
		return err
	}
	mount, err := s.client.Logical().ReadWithContext(ctx, "sys/internal/ui/mounts/"+s.config.Mount)
	if err != nil || mount == nil || !reflect.DeepEqual(mount.Data["options"], map[string]any{"version": "2"}) {
		return fmt.Errorf(
			"there is no KV version 2 engine at %s: run vault secrets enable -path=%[1]s kv-v2", s.config.Mount,
		)
	}
	return nil
}

// CheckDestroy says what, if anything, keeps DestroyOlderVersions from working under a name. It writes nothing.
func (s *Secrets) CheckDestroy(ctx context.Context, name string) error {
	return s.checkPolicy(ctx, "destroy", name, "update")
}

func (s *Secrets) checkPolicy(ctx context.Context, endpoint, name string, needed ...string) error {
	held, err := s.client.Sys().CapabilitiesSelfWithContext(ctx, s.path(endpoint, name))
	if err != nil {
		return s.failed(err)
	}
	for _, capability := range needed {
		if !slices.Contains(held, capability) && !slices.Contains(held, "root") {
			return s.policyLacks(endpoint, needed...)
		}
	}
	return nil
}

func (s *Secrets) policyLacks(endpoint string, needed ...string) error {
	return fmt.Errorf(`the token's policy must have: path "%s" { capabilities = ["%s"] }`,
		s.path(endpoint, "*"), strings.Join(needed, `", "`))
}
