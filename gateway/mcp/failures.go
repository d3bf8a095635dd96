package mcp

func failureTools() []builtin { return nil }
