package digest_test

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts/digest"
)

func TestJSONDigestsTheCanonicalForm(t *testing.T) {
	for value, canonical := range map[string]string{
		` { "b" : 1, "a" : [ {"y": null, "x": true} ] } `: `{"a":[{"x":true,"y":null}],"b":1}`,
		`"\u0041\u003c\/\u0000é"`:                         `"A</\u0000é"`,
		`[9007199254740993, 3.0, 3, 1E+2, 0.10]`:          `[9007199254740993,3.0,3,1E+2,0.10]`,
		`[-0.0, -0]`:                                      `[-0.0,-0]`,
	} {
		if got, err := digest.JSON([]byte(value)); err != nil || got != digest.Bytes([]byte(canonical)) {
			t.Errorf("JSON(%s) is not the digest of %s (%v)", value, canonical, err)
		}
	}
	for _, value := range []string{``, `{"a":1,"a":2}`, `"\ud800"`, `1 2`, `NaN`} {
		if _, err := digest.JSON([]byte(value)); err == nil {
			t.Errorf("JSON(%s) gave a digest", value)
		}
	}
}

func TestForm(t *testing.T) {
	sum := digest.Bytes([]byte("abc"))
	if sum != "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" || !sum.Valid() ||
		sum.Short() != "ba7816bf8f01" {
		t.Errorf("got %s, short %s", sum, sum.Short())
	}
}
