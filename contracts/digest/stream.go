package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
)

// ErrMismatch means that some bytes do not have the digest that they should.
var ErrMismatch = errors.New("the bytes do not match their digest")

// Hasher digests what is written to it.
type Hasher struct{ hash.Hash }

// NewHasher returns one that has been given nothing.
func NewHasher() Hasher { return Hasher{sha256.New()} }

// Digest is that of the bytes so far.
func (h Hasher) Digest() Digest { return Digest(Prefix + hex.EncodeToString(h.Sum(nil))) }

// Verified reads size bytes of content. It fails with io.ErrUnexpectedEOF if there are fewer, and with ErrMismatch
// if they have another digest. It then holds the last of them back, so a reader that gets them all got the right ones.
func Verified(content io.Reader, size int64, want Digest) io.Reader {
	return &verifier{content: content, left: size, want: want, hasher: NewHasher()}
}

type verifier struct {
	content io.Reader
	left    int64
	want    Digest
	hasher  Hasher
	err     error
}

func (v *verifier) Read(buffer []byte) (n int, err error) {
	if v.err == nil && v.left > 0 {
		n, v.err = v.content.Read(buffer[:min(int64(len(buffer)), v.left)])
		v.hasher.Write(buffer[:n])
		v.left -= int64(n)
	}
	switch {
	case v.left == 0 && v.hasher.Digest() != v.want:
		return 0, ErrMismatch
	case v.left == 0:
		return n, io.EOF
	case errors.Is(v.err, io.EOF):
		return n, io.ErrUnexpectedEOF
	}
	return n, v.err
}
