// Package clients runs one table of faults against the Go, Python and TypeScript clients.
// Each must reach the same verdict, and no call may have a second effect (I12).
// Without -python and -node, which make clients gives, it runs only the Go client.
package clients
