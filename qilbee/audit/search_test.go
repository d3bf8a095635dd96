package audit_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/audit"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func TestASearchFindsEachMatchOnceAndBoundsEachPage(t *testing.T) {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "q.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for batch := range 11 {
		err := storage.Transact(t.Context(), store, func(tx *storage.Tx) error {
			for i := batch * 500; i < (batch+1)*500; i++ {
				entry := contracts.AuditEntry{Actor: "ci", Action: "tool.push", Scope: "a", Target: fmt.Sprint("t", i)}
				if i < 3 {
					entry = contracts.AuditEntry{
						Actor:  "ada",
						Action: "key.create",
						Detail: map[string]string{"refused": "No"},
					}
				}
				tx.Now = start.Add(time.Duration(i) * time.Second)
				audit.Append(tx, "t", entry)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for filter, want := range map[contracts.AuditFilter]string{
		{Actor: "ada"}:                       "[0 3]",
		{Action: "key"}:                      "[0 3]",
		{Action: "ke"}:                       "[0 0]",
		{Refused: true, Text: "nO"}:          "[0 3]",
		{Text: "t549"}:                       "[5 5 1 0]",
		{Before: start.Add(time.Second * 7)}: "[5 2]",
		{Before: start.Add(time.Second * 7), Scope: "a"}: "[4]",
	} {
		var sizes []int
		for request, more := (contracts.PageRequest{Limit: 5}), true; more; more = request.Cursor != "" {
			page, err := audit.Search(t.Context(), store, "t", filter, request)
			if err != nil {
				t.Fatal(err)
			}
			sizes, request.Cursor = append(sizes, len(page.Items)), page.Next
		}
		if got := fmt.Sprint(sizes); got != want {
			t.Errorf("%+v gave pages of %s, want %s", filter, got, want)
		}
	}
}
