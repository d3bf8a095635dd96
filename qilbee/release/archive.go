package release

import (
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// Archive hides and stops a tool, and ends its canary. A repeat keeps the first archival.
func Archive(tool contracts.Tool, by string, now time.Time) contracts.Tool {
	if tool.Archived == nil {
		tool.Archived, tool.Canary = &contracts.Archival{By: by, At: now}, nil
	}
	return tool
}

// Unarchive undoes Archive.
func Unarchive(tool contracts.Tool) contracts.Tool {
	tool.Archived = nil
	return tool
}

// CheckNotArchived refuses an archived tool, and says how to bring it back.
func CheckNotArchived(tool contracts.Tool) error {
	if tool.Archived == nil {
		return nil
	}
	return contracts.ToolArchived.Errorf("%s is archived; to bring it back: qilbee archive %[1]s --undo", tool.Name)
}
