package worker

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/internal/seeded"
)

var frameLine = regexp.MustCompile(`^\{"file":(\d{1,19})\}\n`)

func FuzzFrames(f *testing.F) {
	seeds := []string{
		"{\"file\":3}\nabc{\"file\":0}\n{\"file\":11}\n{\"file\":1}\n{}\n1",
		"{\"file\":1}\na{\"file\":9223372036854775807}\nshort",
		"{\"file\":2}\n\n\n{\"file\":-1}\n",
	}
	seeded.Fuzz(f, 1500, seeds, func(t testing.TB, stream string) {
		var got, want []string
		wantRest := stream
		for line := frameLine.FindStringSubmatch(wantRest); line != nil; line = frameLine.FindStringSubmatch(wantRest) {
			size, err := strconv.Atoi(line[1])
			if err != nil {
				break
			}
			content := wantRest[len(line[0]):]
			size = min(size, len(content))
			want, wantRest = append(want, content[:min(size, 4)]), content[size:]
		}
		// A writer that refuses a file leaves the end of it unread.
		rest, err := readFrames(iotest.HalfReader(strings.NewReader(stream)),
			func(content io.Reader, _ int64) (contracts.Content, error) {
				start, _ := io.ReadAll(io.LimitReader(content, 4))
				got = append(got, string(start))
				return contracts.Content{}, contracts.LimitExceeded
			})
		gotRest, _ := io.ReadAll(rest)
		if !slices.Equal(got, want) || string(gotRest) != wantRest ||
			errors.Is(err, contracts.LimitExceeded) != (want != nil) {
			t.Errorf("got %q, %q, %v; want %q, %q", got, gotRest, err, want, wantRest)
		}
	})
}

// A tool can write its own reply. Whatever that is, the result can be signed, and does not say that the tool never ran.
func FuzzReply(f *testing.F) {
	seeds := []string{
		"{}\n{\"a\": [1, \"é\", 1e3]}",
		"{\"file\":1}\na{\"failure\": null}\n[\"" + strings.Repeat("x", 58) + "\"]",
		`{"failure": {"code": "exception", "message": "m", "exception": ["E"], "traceback": "\u0000"}}` + "\n",
		`{"failure": {"code": "` + string(contracts.FailOutputLimit) + `", "message": ""}}` + "\n1",
		`{"failure": {"code": "` + string(contracts.FailStarved) + `"}}` + "\n",
	}
	const limit = 64
	claimable := []contracts.FailureCode{
		contracts.FailException, contracts.FailCrashed, contracts.FailMemoryLimit, contracts.FailOutputLimit,
		contracts.FailInvalidOutput, contracts.FailInvalidInput,
	}
	anything, err := schema.Compile("the schema", []byte(`{}`))
	if err != nil {
		f.Fatal(err)
	}
	seeded.Fuzz(f, 1000, seeds, func(t testing.TB, stream string) {
		var wrote harnessOutput
		wrote.readResult(strings.NewReader(stream), executor.Call{}, limit)
		execution := executionOf(sandbox.Run{End: sandbox.Exited}, &wrote, contracts.Limits{}, limit)
		result := checkedResult(execution, anything, limit)
		if _, err := digest.Of(result); err != nil {
			t.Fatalf("%+v cannot be signed: %v", result, err)
		}
		switch output := result.Output; {
		case result.Error != nil && (output != nil || !slices.Contains(claimable, result.Error.Code)):
			t.Errorf("got the output %q and the failure %+v", output, result.Error)
		case result.Error == nil &&
			(!json.Valid(output) || len(output) > limit || !strings.HasSuffix(stream, "\n"+string(output))):
			t.Errorf("got the output %q", output)
		}
	})
}

// splitWhole is splitLogs for a text that has all come.
func splitWhole(stream string) (logs string, records []contracts.Progress) {
	for {
		before, after, found := strings.Cut(stream, progressMarker)
		record, rest, ended := strings.Cut(after, "\n")
		switch logs += before; {
		case !found:
			return logs, records
		case !ended || len(progressMarker)+len(record)+1 > maxRecordBytes:
			logs, stream = logs+progressMarker, after
		default:
			var progress contracts.Progress
			if stream = rest; strictjson.Unmarshal([]byte(record), &progress) == nil {
				records = append(records, progress)
			}
		}
	}
}

// In an input, "|" is where one read ends.
func FuzzProgress(f *testing.F) {
	seeds := []string{
		"a\n" + progressMarker + `{"done":1,"total":2}` + "\nb\x00|\x00qilbee-|progress {\"done\"|:2}\nc\x00qil",
		progressMarker + `{"done":3,"message":"LONG|"}` + "\n" + progressMarker + "{\n",
		progressMarker + "LONG" + progressMarker + `{"done":4}|` + "\n|" + progressMarker,
	}
	// With this, the second seed's first record is as long as one may be.
	long := strings.Repeat("x", maxRecordBytes-len(progressMarker+`{"done":3,"message":""}`+"\n"))
	seeded.Fuzz(f, 800, seeds, func(t testing.TB, input string) {
		input = strings.Replace(input, "LONG", long, 20)
		var reads []io.Reader
		for piece := range strings.SplitSeq(input, "|") {
			reads = append(reads, strings.NewReader(piece))
		}
		var logs []byte
		var got []contracts.Progress
		splitLogs(io.MultiReader(reads...),
			func(text []byte) { logs = append(logs, text...) },
			func(progress contracts.Progress) { got = append(got, progress) })
		wantLogs, want := splitWhole(strings.ReplaceAll(input, "|", ""))
		// Only the last record is certain to be reported.
		if string(logs) != wantLogs || !slices.Equal(got[max(0, len(got)-1):], want[max(0, len(want)-1):]) {
			t.Errorf("got %.200q and %.20v, want %.200q and %.20v", logs, got, wantLogs, want)
		}
	})
}
