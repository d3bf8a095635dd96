package search

import (
	"errors"
	"fmt"
	"math"
)

// maxDimensions also keeps the dot product of two vectors within an int32.
const maxDimensions = 16384

// vector is a direction, with one signed byte for each dimension. The zero value is no vector.
type vector struct {
	values []byte
	norm   float64
}

func newVector(values []byte) vector {
	return vector{values, math.Sqrt(float64(dot(values, values)))}
}

// quantize scales numbers so that the largest is 127, and rounds them. A cosine ignores the scale.
func quantize(numbers []float32) (vector, error) {
	if len(numbers) == 0 || len(numbers) > maxDimensions {
		return vector{}, fmt.Errorf("a vector has %d numbers, and must have 1 to %d", len(numbers), maxDimensions)
	}
	var largest float64
	for _, number := range numbers {
		largest = max(largest, math.Abs(float64(number))) // NaN, if any is
	}
	if largest == 0 || math.IsNaN(largest) || math.IsInf(largest, 0) {
		return vector{}, errors.New("a vector is all zeros, or holds NaN or infinity")
	}
	values := make([]byte, len(numbers))
	for i, number := range numbers {
		values[i] = byte(int8(math.Round(float64(number) / largest * math.MaxInt8)))
	}
	return newVector(values), nil
}

func (v vector) exists() bool { return v.norm > 0 }

// cosine needs vectors of one length.
func (v vector) cosine(other vector) float64 {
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
