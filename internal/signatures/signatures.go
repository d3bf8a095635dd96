// Package signatures verifies many Ed25519 signatures by few keys. It is only for checking stored records:
// what accepts an executor's evidence uses crypto/ed25519.
package signatures

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha512"
	"slices"
	"sync"

	"filippo.io/edwards25519"
)

// maxKeys bounds the tables, of 160 kB each. Further keys take the usual time.
const maxKeys = 128

// Verifier keeps a table of multiples for each key. The zero value is ready, and it is safe for concurrent use.
type Verifier struct {
	mu     sync.Mutex
	tables map[[ed25519.PublicKeySize]byte]*multiples
}

var ofGenerator = sync.OnceValue(func() *multiples { return multiplesOf(edwards25519.NewGeneratorPoint(), 8) })

// Verify gives the answer of ed25519.Verify, in less time. It tests each signature by itself, with the same
// equation: that [S]B - [k]A is encoded as R. All that it handles is public, so its timing may vary.
func (v *Verifier) Verify(key ed25519.PublicKey, message, signature []byte) bool {
	ofMinusKey := v.table(key)
	if ofMinusKey == nil || len(signature) != ed25519.SignatureSize {
		return ed25519.Verify(key, message, signature)
	}
	r := signature[:32]
	s, err := edwards25519.NewScalar().SetCanonicalBytes(signature[32:])
	if err != nil {
		return false
	}
	hash := sha512.Sum512(slices.Concat(r, key, message))
	k, _ := edwards25519.NewScalar().SetUniformBytes(hash[:]) // it refuses only another length
	sum := edwards25519.NewIdentityPoint()
	ofGenerator().addTo(sum, s)
	ofMinusKey.addTo(sum, k)
	return bytes.Equal(sum.Bytes(), r)
}

// table has the multiples of a key's negation. It is nil if the key is not a point, or there is no room.
func (v *Verifier) table(key ed25519.PublicKey) *multiples {
	if len(key) != ed25519.PublicKeySize {
		return nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	name := [ed25519.PublicKeySize]byte(key)
	if table := v.tables[name]; table != nil || len(v.tables) == maxKeys {
		return table
	}
	point, err := new(edwards25519.Point).SetBytes(key)
	if err != nil {
		return nil
	}
	if v.tables == nil {
		v.tables = map[[ed25519.PublicKeySize]byte]*multiples{}
	}
	v.tables[name] = multiplesOf(point.Negate(point), 4)
	return v.tables[name]
}

// multiples has, for each place of a scalar and each digit there, that multiple of a point.
type multiples struct {
	digitBits int // a divisor of 8
	places    [][]edwards25519.Point
}

func multiplesOf(point *edwards25519.Point, digitBits int) *multiples {
	m := &multiples{digitBits, make([][]edwards25519.Point, 256/digitBits)}
	for place := range m.places {
		digits, next := make([]edwards25519.Point, 1<<digitBits), edwards25519.NewIdentityPoint()
		for digit := range digits {
			digits[digit].Set(next)
			next.Add(next, point)
		}
		m.places[place], point = digits, next
	}
	return m
}

// addTo adds the point, times a scalar, to a sum.
func (m *multiples) addTo(sum *edwards25519.Point, times *edwards25519.Scalar) {
	littleEndian := times.Bytes()
	for place, digits := range m.places {
		bit := place * m.digitBits
		sum.Add(sum, &digits[int(littleEndian[bit/8]>>(bit%8))%len(digits)])
	}
}
