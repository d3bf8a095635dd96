package meter

import (
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

// CatchUp counts all that a stopped tenant has left to count, without waiting for the feed to call Count.
// It authorises nobody. A scope's account fences the two, so nothing counts twice.
func (s Service) CatchUp(ctx context.Context, tenant string) error {
	opened, err := scanAll(ctx, s.Gate.Store, accounts, "", tenant+"/")
	if err != nil {
		return err
	}
	scopes := map[string]bool{}
	for _, row := range opened {
		scopes[namespaceOf(row.Key.ID).Scope] = true
	}
	for scope := ""; ; scopes[scope] = true {
		if scope, err = access.ScopeAfter(ctx, s.Gate.Store, tenant, scope); err != nil {
			return err
		}
		if scope == "" {
			break
		}
	}
	for scope := range scopes {
		if err := s.catchUpIn(ctx, contracts.Namespace{Tenant: tenant, Scope: scope}); err != nil {
			return err
		}
	}
	return nil
}

func (s Service) catchUpIn(ctx context.Context, in contracts.Namespace) (err error) {
	for more := true; more && err == nil; {
		err = storage.Transact(ctx, s.Gate.Store, func(tx *storage.Tx) error {
			err := s.Count(ctx, tx, in, nil)
			if more = errors.Is(err, feed.ErrUnfinished); more {
				return nil
			}
			return err
		})
	}
	return err
}
