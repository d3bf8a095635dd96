package release

import (
	"context"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

// releasedTools belongs to no tenant, since a store cannot list the scopes.
// Its ranks order the tools by their last change, which is how package catchup finds recent ones.
const releasedTools storage.Table[Address] = "released_tool"

var everywhere contracts.Namespace

// Address names a tool on the whole platform.
type Address struct {
	contracts.Namespace
	Tool string `json:"tool"`
}

// String is unique to the tool, and is its place in Released.
func (a Address) String() string { return a.Tenant + "/" + a.Scope + "/" + a.Tool }

func (s *Service) stageReleased(ctx context.Context, tx *storage.Tx, address Address) error {
	row, err := releasedTools.SalvageOne(ctx, s.store, everywhere, address.String())
	row.Value, row.Rank = address, storage.Rank(tx.Now)+"/"+address.String()
	row.Put(tx)
	return err
}

// Released lists some of every tenant's tools that have a release, from after a place.
func (s *Service) Released(ctx context.Context, after string, most int) (addresses []Address, err error) {
	rows, err := releasedTools.Salvage(ctx, s.store, storage.Query{After: after, Limit: most})
	for _, row := range rows {
		// From the key, so that a damaged value hides no tool.
		tenant, rest, _ := strings.Cut(row.Key.ID, "/")
		scope, tool, _ := strings.Cut(rest, "/")
		addresses = append(addresses, Address{contracts.Namespace{Tenant: tenant, Scope: scope}, tool})
	}
	return addresses, err
}
