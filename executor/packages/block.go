package packages

import "github.com/qilbee-tools/platform/internal/scriptblock"

type (
	// Metadata is what a source declares in its PEP 723 block.
	Metadata = scriptblock.Metadata
	// Settings are all that the block declares, with those that only the platform reads.
	Settings = scriptblock.Settings
)

var block = scriptblock.Syntax{Comment: "#", CheckRequirement: checkRequirement}

// ParseMetadata reads a source's `# /// script` block, and gives the zero value
// if it has none. A fault is an InvalidSource refusal that names its line.
func ParseMetadata(source string) (Metadata, error) { return block.ParseMetadata(source) }

// ParseSettings is ParseMetadata for the platform. The source's lines must end in "\n".
func ParseSettings(source string) (Settings, error) { return block.ParseSettings(source) }
