package mcp

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/internal/transfer"
)

// bypass carries one HTTP request's large values around the SDK, which would parse or copy each a dozen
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

// carries reports whether an answer is worth the trouble.
func (b *bypass) carries(answer []byte) bool { return b != nil && len(answer) > transfer.Small }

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

// restoringWriter puts values back in the SDK's replies, each of which comes in one write.
type restoringWriter struct {
	http.ResponseWriter
	bypass *bypass
}

func (w restoringWriter) Write(reply []byte) (int, error) {
	// Only the SDK's own text is searched, and it is at the even positions.
	parts := [][]byte{reply}
	for key, stored := range w.bypass.values.Range {
		placeholder, _ := key.(string)
		value, _ := stored.([]byte)
		for i := 0; i < len(parts); i += 2 {
			if before, after, found := bytes.Cut(parts[i], []byte(placeholder)); found {
				parts = slices.Replace(parts, i, i+1, before, value, after)
			}
		}
	}
	for _, part := range parts {
		if _, err := w.ResponseWriter.Write(part); err != nil {
			return 0, err
		}
	}
	return len(reply), nil
}

// Unwrap is for http.ResponseController.
func (w restoringWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
