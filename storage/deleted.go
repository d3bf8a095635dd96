package storage

// tombstone is the value of each record that was blanked when its tenant was deleted.
// It is not JSON, so that no input can be taken for it.
const tombstone = "deleted"

// Tombstone is what replaces a record when its tenant is deleted. It keeps the key, and is in no index but ByID.
// A Table reads it as a row that is Deleted.
func (r Record) Tombstone() Record {
	return Record{Key: r.Key, Version: r.Version, Value: []byte(tombstone)}
}

// IsTombstone reports whether the record's value is a Tombstone's.
func (r Record) IsTombstone() bool { return string(r.Value) == tombstone }

// Replace stages a record of any kind, to be written if it is still at its Version.
func (tx *Tx) Replace(record Record) { tx.change.Writes = append(tx.change.Writes, record) }
