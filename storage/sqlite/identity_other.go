//go:build !linux

package sqlite

// fileIdentity is empty, which means that a copy cannot be told from the original.
func fileIdentity(string) (string, error) { return "", nil }
