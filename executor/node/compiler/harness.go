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
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

const (
	// The harness knows these paths too.
	harnessDir, typescriptDir, packagesDir = sandbox.ModulesDir + "/compiler", "/typescript", "/packages"
	// maxReplyBytes fits the largest sources, their maps and their schemas.
	maxReplyBytes = 16 << 20
)

// typescriptLock names the release of TypeScript that compiles every tool.
//
//go:embed typescript-lock.json
var typescriptLock string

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

// Install installs TypeScript unless it is there, and keeps it until release. No failure of that is a tool's fault.
func (c *Compiler) Install(ctx context.Context) (folder string, release func(), err error) {
	if folder, release, err = c.Packages.Acquire(ctx, typescriptLock); err != nil {
		return "", nil, contracts.PackagesUnavailable.Errorf("the TypeScript compiler cannot be installed: %v", err)
	}
	return folder, release, nil
}

// run compiles in a sandbox, and also returns about how many bytes the tool takes.
func (c *Compiler) run(ctx context.Context, r Request, load sandbox.Loader) (_ Tool, size int, err error) {
	typescript, release, err := c.Install(ctx)
	if err != nil {
		return Tool{}, 0, err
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
			const format = "%s cannot be compiled: %s\n%.2000s"
			return Tool{}, contracts.InvalidSource.Errorf(format, main, fault.Message, result.Logs)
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
	// JavaScript's strings can hold half of a surrogate pair, which a schema cannot.
	if _, err := strictjson.Marshal(reply.Tool.Bindings); err != nil {
		const format = "a type or a default in %s cannot be written as JSON: %v"
		return Tool{}, contracts.InvalidSource.Errorf(format, main, err)
	}
	return reply.Tool, nil
}
