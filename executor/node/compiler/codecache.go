package compiler

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/bits"
	"sync/atomic"

	"github.com/qilbee-tools/platform/executor/sandbox"
)

// codeCacheVariable tells the harness where the code cache is.
const codeCacheVariable = "QILBEE_CODE_CACHE"

// codeCache is V8's bytecode of TypeScript. Tenants share it, so the sandbox that makes it gets nothing of theirs.
type codeCache struct {
	made  atomic.Pointer[cacheFile]
	asked atomic.Uint64
}

type cacheFile struct {
	path    string
	content []byte
}

// get returns nil while there is no cache. Making one costs about as much as a compile, so the first compile does
// without. The second makes it, and if that fails, the fourth, the eighth and so on.
func (c *codeCache) get(maker sandbox.Program, load sandbox.Loader) *cacheFile {
	if made := c.made.Load(); made != nil {
		return made
	}
	if asked := c.asked.Add(1); asked == 1 || bits.OnesCount64(asked) != 1 {
		return nil
	}
	var content []byte
	result, err := load(maker, maxReplyBytes)
	if err != nil || result.Error != nil || json.Unmarshal(result.Output, &content) != nil {
		return nil
	}
	c.made.CompareAndSwap(nil, &cacheFile{fmt.Sprintf("%s/%x.cache", harnessDir, sha256.Sum256(content)), content})
	return c.made.Load()
}
