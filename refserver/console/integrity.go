package console

import (
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/storage"
)

const (
	sessionKeys storage.Table[sealedKey] = "console_session"
	linkKeys    storage.Table[sealedKey] = "console_link"
)

// RecordKinds are this package's records, for integrity.Check. Only a browser has what opens one.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{integrity.Of(sessionKeys, nil), integrity.Of(linkKeys, nil)}
}
