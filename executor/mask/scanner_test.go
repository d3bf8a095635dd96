package mask_test

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/executor/mask"
)

func TestAScannerFindsASecretWhereverThePiecesEnd(t *testing.T) {
	const value = "sk-quartz-vortex"
	secrets, padding := mask.New(map[string]string{"KEY": value, "OTHER": "zq7w"}), strings.Repeat(".", 100)
	for middle, want := range map[string]string{
		value: "KEY", hex.EncodeToString([]byte(value)): "KEY", "zq7w": "OTHER", value[1:]: "", value[:15]: "",
	} {
		for before := range 20 {
			for _, after := range []string{"", padding} {
				text := []byte(padding[:before] + middle + after)
				for size := 1; size <= len(text); size += 1 + size/20 {
					if got := scan(secrets, text, size); got != want {
						t.Fatalf("in pieces of %d, %q holds %q, want %q", size, text, got, want)
					}
				}
			}
		}
	}
}

func scan(secrets mask.Secrets, text []byte, size int) string {
	scanner := secrets.NewScanner()
	for piece := range slices.Chunk(text, size) {
		if name, found := scanner.Scan(piece); found {
			return name
		}
	}
	return ""
}

func BenchmarkScan(b *testing.B) {
	scanner := mask.New(map[string]string{"KEY": "sk-proj-9fKq2LmX7vB4nR8tZ1cW5yH3aE6dG0uJ"}).NewScanner()
	piece := []byte(strings.Repeat("12345,customer 7736,1234.25,true,2026-03-01,some notes here\n", 4400))
	b.SetBytes(int64(len(piece)))
	for b.Loop() {
		scanner.Scan(piece)
	}
}
