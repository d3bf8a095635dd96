package worker

import (
	"bytes"
	"encoding/base64"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/mask"
)

func finalLogs(e *events, secrets mask.Secrets) string {
	run := executor.Execution{Stopped: true}
	e.completeLogs(&run.Result)
	return secrets.Result(checkedResult(run, nil, 0)).Logs
}

func TestLiveLogsAreAlwaysAStartOfTheFinalOnes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		// So few letters make secrets overlap each other, and the text around them.
		letters := []string{"a", "b", "é", "😀", "\n", "]", "["}[:2+random.IntN(6)]
		word := func(length int) (text string) {
			for range length {
				text += letters[random.IntN(len(letters))]
			}
			return text
		}
		values, parts := map[string]string{}, []string{"\xff", "\xf0\x9f", "\x98\x80", " plain "}
		for _, name := range []string{"A", "LONGER_THAN_ITS_VALUE", "C"}[:random.IntN(4)] {
			value := word(4 + random.IntN(12))
			values[name] = value
			parts = append(parts, value, value[:len(value)/2], base64.StdEncoding.EncodeToString([]byte(value)))
		}
		var raw []byte
		if seed%50 == 0 { // so that the limit falls among the rest
			raw = bytes.Repeat([]byte("."), contracts.MaxLogBytes-random.IntN(150))
		}
		quiet := len(raw)
		for range 30 {
			raw = append(append(raw, parts[random.IntN(len(parts))]...), word(random.IntN(3))...)
		}
		raw = append(raw, " the end."...)

		var e events
		secrets, live := mask.New(values), ""
		e.start(secrets)
		for rest := raw; len(rest) > 0; quiet = 0 {
			length := min(len(rest), quiet+1+random.IntN(9))
			e.log(rest[:length])
			rest = rest[length:]
			now, _ := e.read()
			if !strings.HasPrefix(now.logs, live) || !utf8.ValidString(now.logs) {
				t.Fatalf("seed %d: %q became %q", seed, strings.Trim(live, "."), strings.Trim(now.logs, "."))
			}
			live = now.logs
		}
		final := finalLogs(&e, secrets)
		if !strings.HasPrefix(final, live) || (len(raw) < contracts.MaxLogBytes/2 && final != live) {
			t.Fatalf("seed %d: live %q\nfinal %q", seed, strings.Trim(live, "."), strings.Trim(final, "."))
		}
	}
}

func TestOnlyWhatCouldBeASecretIsHeldBack(t *testing.T) {
	var e events
	e.start(mask.New(map[string]string{"KEY": "sk-quartz-vortex"}))
	for _, step := range []struct{ logged, shown string }{
		{"a line\n", "a line\n"},
		{"key sk-qu", "a line\nkey "},
		{"ick!", "a line\nkey sk-quick!"},
		{" sk-quar", "a line\nkey sk-quick! "},
		{"tz-vortex\n\xc3", "a line\nkey sk-quick! [secret KEY]\n"},
		{"\xa9", "a line\nkey sk-quick! [secret KEY]\né"},
	} {
		e.log([]byte(step.logged))
		if now, _ := e.read(); now.logs != step.shown {
			t.Errorf("after %q it shows %q, want %q", step.logged, now.logs, step.shown)
		}
	}
	now, _ := e.read()
	for _, at := range []int{-1, len(now.logs) - 1} {
		if news, err := now.since(executor.EventQuery{LogBytes: at}); err == nil {
			t.Errorf("from byte %d, it gave %q", at, news.Logs)
		}
	}
}

func TestProgressIsMaskedBoundedAndFinite(t *testing.T) {
	var e events
	e.start(mask.New(map[string]string{"KEY": "sk-quartz-vortex"}))
	e.report(
		contracts.Progress{Done: 1, Total: math.Inf(1), Message: "\xffsk-quartz-vortex" + strings.Repeat("é", 1<<20)},
	)
	e.report(contracts.Progress{Done: math.NaN()})
	now, _ := e.read()
	want := contracts.Progress{Done: 1, Message: "\ufffd[secret KEY]" + strings.Repeat("é", 504)}
	if now.progress != want || now.updates != 1 {
		t.Errorf("after %d updates, it shows %+v", now.updates, now.progress)
	}
}

func TestProgressIsTakenOutOfLogsHoweverTheyAreRead(t *testing.T) {
	record := func(text string) string { return progressMarker + text + "\n" }
	long := progressMarker + strings.Repeat("x", maxRecordBytes) + "\n"
	longest := `{"done":3,"message":"` + strings.Repeat(
		"m",
		maxRecordBytes-len(record(`{"done":3,"message":""}`)),
	) + `"}`
	stream := "a li" + record(`{"done":1}`) + "ne\n\x00\x00qilbee" + record(`{"done":2}`) + long + record(longest) +
		record(`{"done":NaN}`) + record(`{"done":1e999}`) + "end\x00qil"
	for name, reader := range map[string]func(io.Reader) io.Reader{
		"whole": iotest.DataErrReader, "by halves": iotest.HalfReader, "by bytes": iotest.OneByteReader,
	} {
		var logs []byte
		var last contracts.Progress
		log := func(piece []byte) { logs = append(logs, piece...) }
		splitLogs(reader(strings.NewReader(stream)), log, func(p contracts.Progress) { last = p })
		if string(logs) != "a line\n\x00\x00qilbee"+long+"end\x00qil" || last.Done != 3 {
			t.Errorf("%s: the logs are %.80q, and it has done %v", name, logs, last.Done)
		}
	}
}
