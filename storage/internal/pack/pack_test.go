package pack_test

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/qilbee-tools/platform/internal/seeded"
	"github.com/qilbee-tools/platform/storage/internal/pack"
)

var dictionary = pack.NewDictionary([]byte(`{"digest":"sha256:","signature":"==","operation":"`))

func TestEveryValueComesBack(t *testing.T) {
	piece := rapid.OneOf(
		rapid.StringMatching(`[0-9a-f]{0,150}`), rapid.StringMatching(`[0-9A-Za-z+/]{0,300}={0,2}`),
		rapid.SampledFrom([]string{`"signature":"`, "acme/default/order-7", "\x00\xff", strings.Repeat("x", 70_000)}),
		rapid.String(),
	)
	rapid.Check(t, func(t *rapid.T) {
		value := []byte(strings.Join(rapid.SliceOfN(piece, 0, 8).Draw(t, "pieces"), ""))
		value = append(value, value[:min(len(value), rapid.IntRange(0, 400).Draw(t, "repeated"))]...)
		packed := dictionary.Pack("acme/default/order-7", value)
		if got := dictionary.Unpack("acme/default/order-7", packed); !bytes.Equal(got, value) || packed == nil {
			t.Fatalf("%.200q came back as %.200q", value, got)
		}
	})
}

func TestDigestsAndSignaturesTakeTheirBytesOnce(t *testing.T) {
	digest, signature := sha256.Sum256(nil), sha512.Sum512(nil)
	value := fmt.Appendf(
		nil,
		`{"digest":"sha256:%x","signature":"%s","operation":"acme/default/order-7","digest":"sha256:%[1]x"}`,
		digest,
		base64.StdEncoding.EncodeToString(signature[:]),
	)
	if size := len(dictionary.Pack("acme/default/order-7", value)); size > len(digest)+len(signature)+32 {
		t.Errorf("%d bytes were packed into %d", len(value), size)
	}
}

// Stored values are in this format for good.
func TestTheFormat(t *testing.T) {
	packed := []byte("\x86\x00\x34" + "\x41\x01\xab" + "\x01-!" + "\x60abc" + "\x80\x00\x04")
	if got, want := string(dictionary.Unpack("id", packed)), `{"digest":01ab-!YWJjYWJj`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDamagedStepsAreReturnedAsTheyAre(t *testing.T) {
	for _, packed := range []string{"\x05abc", "\x41a", "\x60ab", "\x80\x00", "\x80\x00\x03", "\x80\xff\xff"} {
		if got := dictionary.Unpack("", []byte(packed)); string(got) != packed {
			t.Errorf("%q gave %q", packed, got)
		}
	}
}
