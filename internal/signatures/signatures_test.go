package signatures

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

func agree(t *testing.T, v *Verifier, key, message, signature []byte) (accepted bool) {
	t.Helper()
	accepted = ed25519.Verify(key, message, signature)
	if v.Verify(key, message, signature) != accepted {
		t.Errorf("key %x, message %x, signature %x: crypto/ed25519 says %t", key, message, signature, accepted)
	}
	return accepted
}

func signed(n int) (key, message, signature []byte) {
	random, seed := rand.NewChaCha8([32]byte{byte(n)}), make([]byte, ed25519.SeedSize)
	message = make([]byte, n+1)
	random.Read(seed)
	random.Read(message)
	private := ed25519.NewKeyFromSeed(seed)
	return private[ed25519.SeedSize:], message, ed25519.Sign(private, message)
}

func TestItAcceptsTheSignaturesOfAnyNumberOfKeys(t *testing.T) {
	var v Verifier
	for n := range maxKeys + 10 {
		if key, message, signature := signed(n); !agree(t, &v, key, message, signature) {
			t.Errorf("signature %d was refused", n)
		}
	}
	if len(v.tables) != maxKeys {
		t.Errorf("it has %d tables", len(v.tables))
	}
}

func TestItRefusesEachDamagedBit(t *testing.T) {
	key, message, signature := signed(3)
	for _, part := range [][]byte{key, message, signature} {
		var v Verifier
		for bit := range 8 * len(part) {
			part[bit/8] ^= 1 << (bit % 8)
			if agree(t, &v, key, message, signature) {
				t.Errorf("bit %d of %x does not count", bit, part)
			}
			part[bit/8] ^= 1 << (bit % 8)
		}
	}
	for _, other := range [][]byte{nil, signature[:63], append(signature, 0), withOrderAdded(signature)} {
		agree(t, new(Verifier), key, message, other)
	}
}

func TestItPanicsOnAKeyOfAnotherLengthAsTheStandardLibraryDoes(t *testing.T) {
	var v Verifier
	key, message, signature := signed(1)
	agree(t, &v, key, message, signature)
	for _, other := range [][]byte{key[:31], slices.Concat(key, []byte{0})} {
		func() {
			defer func() { _ = recover() }()
			t.Errorf("a key of %d bytes gave %t", len(other), v.Verify(other, message, signature))
		}()
	}
}

// withOrderAdded spells a signature's S in a way that is not canonical.
func withOrderAdded(signature []byte) []byte {
	order, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
	s := bytes.Clone(signature[32:])
	slices.Reverse(s)
	order.Add(order, new(big.Int).SetBytes(s)).FillBytes(s)
	slices.Reverse(s)
	return slices.Concat(signature[:32], s)
}

// Verifiers differ on points of small order, and on encodings that are not canonical.
func TestItAgreesOnUnusualPoints(t *testing.T) {
	var points [][]byte
	for _, text := range []string{
		"0000000000000000000000000000000000000000000000000000000000000000",
		"0100000000000000000000000000000000000000000000000000000000000000",
		"26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
		"c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
		"ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
		"edffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
		"eeffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
	} {
		point, _ := hex.DecodeString(text)
		points = append(points, point, append(bytes.Clone(point[:31]), point[31]|0x80))
	}
	var v Verifier
	answers := map[bool]int{}
	for _, key := range points {
		for _, r := range points {
			for message := range byte(4) {
				answers[agree(t, &v, key, []byte{message}, slices.Concat(r, make([]byte, 32)))]++
			}
		}
	}
	if len(answers) != 2 {
		t.Errorf("the answers were all alike: %v", answers)
	}
}
