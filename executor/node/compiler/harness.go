package compiler

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

const (
	// The harness knows these paths too.
	harnessDir, typescriptDir, packagesDir = sandbox.ModulesDir + "/compiler", "/typescript", "/packages"
	// maxReplyBytes fits the largest sources, their maps and their schemas.
	maxReplyBytes = 16 << 20
)

// Lock names the release of TypeScript that compiles every tool. Acquiring it ahead spares the first push the wait.
//
//go:embed typescript-lock.json
var Lock string

//go:embed harness/*.cjs harness/node.d.ts
var harness embed.FS

var harnessFiles = sync.OnceValue(func() map[string][]byte {
	files := map[string][]byte{}
	names, _ := fs.Glob(harness, "harness/*") // neither can fail on embedded files
	for _, name := range names {
		files[path.Join(harnessDir, path.Base(name))], _ = harness.ReadFile(name)
	}
	return files
})

// run compiles in a sandbox, and also returns about how many bytes the tool takes.
func (c *Compiler) run(ctx context.Context, r Request, load sandbox.Loader) (_ Tool, size int, err error) {
	typescript, release, err := c.Packages.Acquire(ctx, Lock)
	if err != nil {
		return Tool{}, 0, fmt.Errorf("install the TypeScript compiler: %w", err)
	}
	defer release()
	request, err := json.Marshal(map[string]any{"main": r.Main, "sources": r.Sources})
	if err != nil {
		return Tool{}, 0, err
	}
	program := c.program("main.cjs", typescript)
	program.Stdin, program.Waits = [][]byte{request}, true
	if r.Installed != "" {
		program.Folders[packagesDir] = r.Installed
	}
	if cache := c.codeCache.get(c.program("codecache.cjs", typescript), load); cache != nil {
		program.Files[cache.path], program.Environment[codeCacheVariable] = cache.content, cache.path
	}
	result, err := load(program, maxReplyBytes)
	if err != nil {
		return Tool{}, 0, err
	}
	tool, err := readReply(r.Main, result)
	return tool, len(result.Output), err
}

// program starts one of the harness's files. The caller may add to its maps.
func (c *Compiler) program(entry, typescript string) sandbox.Program {
	program := c.Base
	program.Command = append(slices.Clip(c.Base.Command), path.Join(harnessDir, entry))
	program.Files = merged(c.Base.Files, harnessFiles())
	program.Folders = merged(c.Base.Folders, map[string]string{typescriptDir: typescript})
	program.Environment = merged(c.Base.Environment, nil)
	return program
}

func merged[V any](first, second map[string]V) map[string]V {
	all := map[string]V{}
	maps.Copy(all, first)
	maps.Copy(all, second)
	return all
}

func readReply(main string, result contracts.Result) (Tool, error) {
	if fault := result.Error; fault != nil {
		switch fault.Code {
		case contracts.FailOutputLimit:
			const format = "the JavaScript and schemas of %s are over the limit of %s"
			return Tool{}, contracts.LimitExceeded.Errorf(format, main, contracts.FormatBytes(maxReplyBytes))
		case contracts.FailTimeout, contracts.FailMemoryLimit:
			const format = "%s cannot be compiled within its profile's limits, so raise them: %s"
			return Tool{}, contracts.InvalidSource.Errorf(format, main, fault.Message)
		default:
			return Tool{}, contracts.InvalidSource.Errorf(
				"%s cannot be compiled: %s\n%.2000s",
				main,
				fault.Message,
				result.Logs,
			)
		}
	}
	var reply struct {
		Tool    Tool   `json:"tool"`
		Refusal string `json:"refusal"`
	}
	if err := json.Unmarshal(result.Output, &reply); err != nil {
		return Tool{}, fmt.Errorf("read the compiler's reply: %w", err)
	}
	if reply.Refusal != "" {
		return Tool{}, contracts.InvalidSource.Errorf("%s", reply.Refusal)
	}
	return reply.Tool, nil
}
