package refserver

import (
	"context"

	"github.com/qilbee-tools/platform/qilbee/service/restore"
)

type (
	// RestoreRequest says how far to take a restore.
	RestoreRequest = restore.Request
	// RestoreReport is what became of a RestoreRequest.
	RestoreReport = restore.Report
	// ExecutorRecovery is what one journal gave back, or why it did not.
	ExecutorRecovery = restore.ExecutorRecovery
)

// Restore recovers from the executors' journals the calls that a restored database lacks.
// It asks for no authority, since whoever can call it holds the database. It can be run again.
// On a database with no sign of a restore, it changes nothing unless one is Declared.
func (p *Platform) Restore(ctx context.Context, request RestoreRequest) (RestoreReport, error) {
	service := restore.Service{
		Directory:   p.directory,
		Executors:   p.executors,
		Files:       p.files,
		HostTenants: p.config.Authenticator != nil,
	}
	return service.Restore(ctx, request)
}
