package programs

import (
	"context"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/internal/wait"
)

// AwaitEmbeddings waits until a server searches all of a scope's tools by meaning.
func AwaitEmbeddings(ctx context.Context, c *client.Client) error {
	embedded := func(r contracts.SearchResult) bool {
		return r.RankedBy == contracts.RankedByMeaning && r.Unembedded == 0
	}
	found, err := wait.Poll(ctx, 5*time.Minute, time.Second/4, func() (contracts.SearchResult, bool, error) {
		found, err := c.Search(ctx, "anything", 1)
		return found, embedded(found), err
	})
	if err == nil && !embedded(found) {
		return fmt.Errorf("the tools are still not embedded: %d left, fallback %q", found.Unembedded, found.Fallback)
	}
	return err
}
