package node

import "context"

// Resolve returns the executable that Config.Interpreter stands for in this process's environment.
func Resolve(ctx context.Context, name string) (string, error) {
	found, err := inspect(ctx, name)
	return found.Executable, err
}
