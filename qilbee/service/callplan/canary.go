package callplan

import (
	"math/rand/v2"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

// drawsCanary decides whether a call goes to its tool's canary (R8). Nothing that a caller sends enters the draw,
// and the runtime's generator is ChaCha8 with a secret seed, so earlier draws do not tell the next.
func drawsCanary(tool contracts.Tool, request invocation.Request) bool {
	return tool.Canary != nil && request.Purpose == invocation.Live &&
		request.ExpectedRelease == 0 && request.ExpectedArtifact == "" &&
		rand.IntN(100) < tool.Canary.Percent //nolint:gosec // see above
}
