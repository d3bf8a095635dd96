package node

import (
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

// Describe locks a source's packages, compiles and loads it, and finds its function and schemas.
func (n *Node) Describe(context.Context, executor.DescribeRequest, sandbox.Loader) (executor.Description, error) {
	return executor.Description{}, contracts.InvalidSource.Errorf("the harness is not written yet")
}

// Program starts the harness on a call. Its packages stay until release.
func (n *Node) Program(context.Context, executor.Call, sandbox.Loader) (sandbox.Program, func(), error) {
	return sandbox.Program{}, nil, errors.ErrUnsupported
}
