package postgres

import (
	"encoding/binary"

	"github.com/lib/pq/oid"

	"github.com/qilbee-tools/platform/storage"
)

// array is a parameter of one dimension in PostgreSQL's binary form, which neither side has to quote or parse.
type array []byte

// The header has the number of dimensions, whether there is a null, the elements' type, their count and the first index.
const nullsAt, countAt = 4, 12

// newArray makes room for some bytes of elements.
func newArray(of oid.Oid, room int) array {
	a := make(array, 0, 20+room)
	for _, field := range [...]uint32{1, 0, uint32(of), 0, 1} {
		a = binary.BigEndian.AppendUint32(a, field)
	}
	return a
}

// begin starts an element.
func (a *array) begin(size int) {
	binary.BigEndian.PutUint32((*a)[countAt:], binary.BigEndian.Uint32((*a)[countAt:])+1)
	*a = binary.BigEndian.AppendUint32(*a, uint32(size)) //nolint:gosec // -1 stands for null
}

func (a *array) addNull() {
	binary.BigEndian.PutUint32((*a)[nullsAt:], 1)
	a.begin(-1)
}

func (a *array) addText(text string) {
	a.begin(len(text))
	*a = append(*a, text...)
}

func (a *array) addBool(value bool) {
	var bit byte
	if value {
		bit = 1
	}
	a.begin(1)
	*a = append(*a, bit)
}

func (a *array) addInt4(value int) {
	a.begin(4)
	*a = binary.BigEndian.AppendUint32(*a, uint32(value)) //nolint:gosec // in two's complement
}

func (a *array) addInt8(value int64) {
	a.begin(8)
	*a = binary.BigEndian.AppendUint64(*a, uint64(value)) //nolint:gosec // likewise
}

// keyArrays has the parts of some keys.
type keyArrays struct{ kinds, tenants, scopes, ids array }

func newKeyArrays(count int) keyArrays {
	text := func(usual int) array { return newArray(oid.T_text, count*usual) }
	return keyArrays{text(16), text(16), text(16), text(64)}
}

func (k *keyArrays) add(key storage.Key) {
	k.kinds.addText(key.Kind)
	k.tenants.addText(key.Tenant)
	k.scopes.addText(key.Scope)
	k.ids.addText(key.ID)
}
