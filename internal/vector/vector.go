// Package vector keeps an embedding model's vectors compactly, and compares them.
package vector

import (
	"errors"
	"fmt"
	"math"
)

// maxDimensions also keeps the dot product of two vectors within an int32.
const maxDimensions = 16384

// Vector is a direction, with one signed byte for each dimension. The zero value is no vector.
type Vector struct {
	values []byte
	norm   float64
}

// FromBytes is the reverse of Bytes, and keeps the slice.
func FromBytes(values []byte) Vector {
	return Vector{values, math.Sqrt(float64(dot(values, values)))}
}

// Quantize scales numbers so that the largest is 127, and rounds them. A cosine ignores the scale.
func Quantize(numbers []float32) (Vector, error) {
	if len(numbers) == 0 || len(numbers) > maxDimensions {
		return Vector{}, fmt.Errorf("a vector has %d numbers, and must have 1 to %d", len(numbers), maxDimensions)
	}
	var largest float64
	for _, number := range numbers {
		largest = max(largest, math.Abs(float64(number))) // NaN, if any is
	}
	if largest == 0 || math.IsNaN(largest) || math.IsInf(largest, 0) {
		return Vector{}, errors.New("a vector is all zeros, or holds NaN or infinity")
	}
	values := make([]byte, len(numbers))
	for i, number := range numbers {
		values[i] = byte(int8(math.Round(float64(number) / largest * math.MaxInt8)))
	}
	return FromBytes(values), nil
}

// Exists is false for the zero value, and for bytes that have no direction.
func (v Vector) Exists() bool { return v.norm > 0 }

// Len is the number of dimensions.
func (v Vector) Len() int { return len(v.values) }

// Bytes is the stored form, which the caller must not change.
func (v Vector) Bytes() []byte { return v.values }

// Cosine needs vectors of one length.
func (v Vector) Cosine(other Vector) float64 {
	return float64(dot(v.values, other.values)) / (v.norm * other.norm)
}

// dot is most of a large search's time. It works in integers, so every server gets the same score.
func dot(a, b []byte) (sum int32) {
	product := func(x, y byte) int32 { return int32(int8(x)) * int32(int8(y)) }
	for ; len(a) >= 8 && len(b) >= 8; a, b = a[8:], b[8:] {
		sum += product(a[0], b[0]) + product(a[1], b[1]) + product(a[2], b[2]) + product(a[3], b[3]) +
			product(a[4], b[4]) + product(a[5], b[5]) + product(a[6], b[6]) + product(a[7], b[7])
	}
	for i := range a {
		sum += product(a[i], b[i])
	}
	return sum
}
