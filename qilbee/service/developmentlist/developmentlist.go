// Package developmentlist lists developments newest first: those of a scope by their rank, and those of a tool by an index.
//
// Older versions ranked a development by its tool and then its time, and kept no index. Those come last in each list.
package developmentlist

import (
	"context"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/storage"
)

// Developments are written by package development. Only Page can find those of one tool.
const Developments storage.Table[contracts.Development] = "development"

// byTool has a development's ID, under its tool and its time.
const byTool storage.Table[string] = "development_by_tool"

// afterTools sorts after the name of any tool.
const afterTools = "|"

// Add stages a new development.
func Add(tx *storage.Tx, d contracts.Development, at time.Time) {
	position := storage.Rank(at)
	row := Developments.New(d.Namespace, d.ID, d)
	row.Rank = afterTools + position
	row.Put(tx)
	byTool.New(d.Namespace, d.Tool+"/"+position, d.ID).Put(tx)
}

// Page lists a scope's developments, or if tool is set, that tool's.
func Page(
	ctx context.Context, store storage.Store, in contracts.Namespace, tool string, request contracts.PageRequest,
) (page contracts.Page[contracts.Development], err error) {
	ranked := storage.Query{Index: storage.ByRank, Tenant: in.Tenant, Scope: in.Scope, Reverse: true}
	if tool == "" {
		return Developments.Page(ctx, store, ranked, request)
	}
	// A cursor is a time, and so is a place in both the index and the older ranks.
	ranked.Prefix = tool + "/"
	older, err := Developments.Page(ctx, store, ranked, request)
	if err != nil {
		return page, err
	}
	query := storage.Query{Tenant: in.Tenant, Scope: in.Scope, Prefix: ranked.Prefix, Reverse: true}
	indexed, err := byTool.PageOfRows(ctx, store, query, request)
	if err != nil || (len(indexed.Items) == 0 && indexed.Next == "") {
		return older, err
	}
	page.Next = indexed.Next
	if page.Next == "" && len(older.Items) > 0 {
		page.Next = strings.TrimPrefix(indexed.Items[len(indexed.Items)-1].Key.ID, query.Prefix)
	}
	for _, entry := range indexed.Items {
		found, err := Developments.SalvageOne(ctx, store, in, entry.Value)
		if err != nil {
			return page, err
		}
		if found.Value.ID != "" {
			page.Items = append(page.Items, found.Value)
		}
	}
	return page, nil
}

// RecordKind is this package's record, for integrity.Check.
func RecordKind() integrity.Kind {
	return integrity.Of(byTool, func(e integrity.Exam, id string) {
		tool, _, _ := strings.Cut(e.ID, "/")
		e.Want(integrity.Read(e, Developments, id).Tool == tool, "its development is of another tool")
	})
}
