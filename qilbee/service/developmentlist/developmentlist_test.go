package developmentlist_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/developmentlist"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func TestNewDevelopmentsComeFirstAndThoseOfAnOlderVersionFollow(t *testing.T) {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "q.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	in := contracts.Namespace{Tenant: "t", Scope: "s"}
	err = storage.Transact(t.Context(), store, func(tx *storage.Tx) error {
		for i, id := range strings.Fields("a1 z2 a3 a4 z5 a6 a7") {
			d, at := contracts.Development{ID: id, Namespace: in, Tool: id[:1]}, tx.Now.Add(time.Duration(i)*time.Hour)
			if i >= 3 {
				developmentlist.Add(tx, d, at)
				continue
			}
			old := developmentlist.Developments.New(in, id, d)
			old.Rank = d.Tool + "/" + storage.Rank(at)
			old.Put(tx)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for tool, want := range map[string]string{"": "a7 a6 z5 a4 z2 a3 a1", "a": "a7 a6 a4 a3 a1", "z": "z5 z2", "b": ""} {
		for size := 1; size <= 8; size++ {
			var ids []string
			for request, more := (contracts.PageRequest{Limit: size}), true; more; more = request.Cursor != "" {
				page, err := developmentlist.Page(t.Context(), store, in, tool, request)
				if err != nil {
					t.Fatal(err)
				}
				for _, d := range page.Items {
					ids = append(ids, d.ID)
				}
				request.Cursor = page.Next
			}
			if got := strings.Join(ids, " "); got != want {
				t.Errorf("in pages of %d, the tool %q has %q, want %q", size, tool, got, want)
			}
		}
	}
}
