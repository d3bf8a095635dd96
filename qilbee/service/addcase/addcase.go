// Package addcase turns a call into one of the cases that its tool holds.
package addcase

import (
	"github.com/qilbee-tools/platform/qilbee/service/development"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
)

// Service is safe for concurrent use.
type Service struct {
	Registry registry.Registry
	Calls    development.Calls
}
