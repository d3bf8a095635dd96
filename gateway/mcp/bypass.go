package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strconv"
	"sync"

	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// bypass carries one HTTP request's large arguments around the SDK, which would parse or copy each a dozen
// times. The SDK sees a random string in a value's place. A nil bypass leaves every value where it is.
type bypass struct {
	// values are encoded JSON, by their encoded placeholders.
	values sync.Map
}

type bypassKey struct{}

func bypassOf(ctx context.Context) *bypass {
	b, _ := ctx.Value(bypassKey{}).(*bypass)
	return b
}

// put returns the placeholder for a value.
func (b *bypass) put(value []byte) string {
	placeholder := rand.Text()
	b.values.Store(strconv.Quote(placeholder), value)
	return placeholder
}

// removeArguments takes large arguments out of a message, if all of that is valid JSON.
func (b *bypass) removeArguments(message []byte) []byte {
	before, arguments, after, found := strictjson.CutLarge(message, "arguments")
	if !found {
		return message
	}
	return slices.Concat(before, []byte(strconv.Quote(b.put(arguments))), after)
}

// restoreArguments returns the arguments as the client sent them.
func (b *bypass) restoreArguments(arguments json.RawMessage) json.RawMessage {
	if b == nil {
		return arguments
	}
	value, _ := b.values.LoadAndDelete(string(arguments))
	if removed, ok := value.([]byte); ok {
		return removed
	}
	return arguments
}
