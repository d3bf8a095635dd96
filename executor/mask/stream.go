package mask

import (
	"bytes"
	"io"
	"strings"
)

// tokenBytes are those that tokens and their encodings are usually made of.
const tokenBytes = `ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~+/=%\`

// Overwriter replaces whole secrets, plain or in a usual encoding, with as many asterisks,
// so that the lengths and offsets in a message stay true.
type Overwriter struct {
	forms   [][]byte
	longest int
	inWord  [256]bool
}

// NewOverwriter returns one that is safe for concurrent use.
func (s Secrets) NewOverwriter() *Overwriter {
	o := &Overwriter{}
	for _, b := range []byte(tokenBytes) {
		o.inWord[b] = true
	}
	for _, f := range s.forms {
		o.forms, o.longest = append(o.forms, []byte(f.text)), max(o.longest, len(f.text))
		for _, b := range []byte(f.text) {
			o.inWord[b] = true
		}
	}
	return o
}

// String masks a whole text.
func (o *Overwriter) String(text string) string {
	masked := []byte(text)
	o.overwrite(masked, []byte(text))
	return string(masked)
}

// InName reports whether a name, whose case may have been changed, holds a secret.
func (o *Overwriter) InName(name string) bool {
	for _, form := range o.forms {
		if len(form) <= len(name) && strings.Contains(strings.ToLower(name), strings.ToLower(string(form))) {
			return true
		}
	}
	return false
}

func (o *Overwriter) overwrite(masked, plain []byte) {
	for _, form := range o.forms {
		for at, done := 0, 0; ; at++ {
			skipped := bytes.Index(plain[at:], form)
			if skipped < 0 {
				break
			}
			at += skipped
			for done = max(done, at); done < at+len(form); done++ {
				masked[done] = '*'
			}
		}
	}
}

// undecided is the length of the last word of text, as far as a secret could begin in it. Holding back
// only what does begin a secret would let a reader who chooses the text guess one, a byte at a time.
func (o *Overwriter) undecided(text []byte) (length int) {
	for length < min(len(text), o.longest-1) && o.inWord[text[len(text)-1-length]] {
		length++
	}
	return length
}

// Reader masks a stream. It gives all that has come, except for the end of an unfinished word,
// which it drops if the stream fails.
func (o *Overwriter) Reader(source io.Reader) io.Reader {
	return &maskedReader{Overwriter: o, source: source}
}

type maskedReader struct {
	*Overwriter
	source io.Reader
	err    error
	// plain and masked are the same stretch of the stream. What is from given to decided can be read.
	plain, masked  []byte
	given, decided int
}

func (r *maskedReader) Read(p []byte) (int, error) {
	for r.given == r.decided && len(p) > 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.fill(p)
	}
	n := copy(p, r.masked[r.given:r.decided])
	r.given += n
	return n, nil
}

func (r *maskedReader) fill(scratch []byte) {
	var n int
	n, r.err = r.source.Read(scratch)
	r.plain = append(append(r.plain[:0], r.plain[r.decided:]...), scratch[:n]...)
	r.masked = append(append(r.masked[:0], r.masked[r.decided:]...), scratch[:n]...)
	clear(scratch[:n])
	r.overwrite(r.masked, r.plain)
	r.given, r.decided = 0, len(r.plain)
	if r.err != io.EOF { //nolint:errorlint // a reader ends with exactly this
		r.decided -= r.undecided(r.plain)
	}
}
