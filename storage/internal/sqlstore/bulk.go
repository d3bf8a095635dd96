package sqlstore

import "github.com/qilbee-tools/platform/storage"

// IsBulk reports whether a change is a part of a blob's transfer or deletion. Those
// are large and come in long runs, so a back end keeps them out of other commits' way.
func IsBulk(change storage.Change) bool {
	return len(change.Writes) > 0 && change.Writes[0].Kind == storage.BlobChunks
}
