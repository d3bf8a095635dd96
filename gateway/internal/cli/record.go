package cli

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// maxRecordedShown bounds each body of a recording on the screen.
const maxRecordedShown = 8 << 10

// showRecording joins the recordings of a call and all its descendants into the conditions of one case.
func (a *app) showRecording(
	ctx context.Context, artifact contracts.Artifact, root contracts.Receipt,
) (contracts.Conditions, error) {
	joined := contracts.Conditions{Now: root.ReservedAt.UTC().Truncate(time.Second)}
	if root.Recording != nil && !root.Recording.Now.IsZero() {
		joined.Now = root.Recording.Now.UTC()
	}
	if artifact.Tree.Network {
		joined.HTTP = []contracts.Exchange{} // even with no requests, the case must never run live
	}
	if err := a.addRecordings(ctx, &joined, root); err != nil {
		return joined, err
	}
	a.noteRecording(joined)
	return joined, joined.Check()
}

func (a *app) addRecordings(ctx context.Context, joined *contracts.Conditions, call contracts.Receipt) error {
	switch {
	case call.State == contracts.StateNotStarted:
		return nil
	case call.PayloadErased || (call.State != contracts.StateSucceeded && call.State != contracts.StateFailed):
		return fmt.Errorf("the call %s of %s has no result", call.ID, call.Tool)
	case call.Recording != nil:
		joined.HTTP = append(joined.HTTP, call.Recording.HTTP...)
	case call.Hosts != nil:
		return fmt.Errorf("%s could not be recorded: %s", call.Tool, oneLine(strings.Join(call.Hosts.Hints, "; ")))
	}
	for _, id := range call.Children {
		child, err := a.client.Status(ctx, id, 0)
		if err != nil {
			return err
		}
		if err := a.addRecordings(ctx, joined, child); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) noteRecording(recorded contracts.Conditions) {
	a.note("recorded %s at %s", count(len(recorded.HTTP), "exchange"), recorded.Now.Format(time.RFC3339))
	for _, exchange := range recorded.HTTP {
		a.note("  > %s", describeRequest(exchange.Request, maxRecordedShown))
		a.note("  < %s", describeResponse(exchange.Response, maxRecordedShown))
	}
}

// approveRecording asks only on a terminal, so that a script's input is never taken for an answer.
func (a *app) approveRecording(ctx context.Context, path string) bool {
	if _, is := terminal(a.stdin); !is {
		return true
	}
	question := "Known credentials were removed, but other private data was not. Save this to " + path + "? [y/N] "
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(a.ask(ctx, question)))
}

// possibleTokens match a whole JSON string, and then the likes of a parameter within one.
var possibleTokens = []*regexp.Regexp{
	regexp.MustCompile(`[^"\\]{16,}`),
	regexp.MustCompile(`[\w.~%+/-]{16,}=*`),
}

// asPlayedBack is a recorded call's output as it will be in playback, where the tool has stand-ins
// for its invocation ID and for the tokens in its replies.
func asPlayedBack(output []byte, id string, recorded contracts.Conditions) []byte {
	if len(recorded.HTTP) == 0 && !bytes.Contains(output, []byte(id)) {
		return output
	}
	if len(id) >= contracts.MinRecordedIDLength {
		output = bytes.ReplaceAll(output, []byte(id), []byte(contracts.CaseInvocationID))
	}
	encoded, _ := strictjson.Marshal(recorded) // it has just been decoded
	standIns := map[string]bool{}
	for _, standIn := range regexp.MustCompile(contracts.TokenStandInPrefix+`-[0-9a-f]{8}`).FindAll(encoded, -1) {
		standIns[string(standIn)] = true
	}
	for _, pattern := range possibleTokens {
		output = pattern.ReplaceAllFunc(output, func(text []byte) []byte {
			unescaped, _ := url.QueryUnescape(string(text))
			for _, token := range []string{string(text), unescaped} {
				if standIn := contracts.TokenStandIn(token); standIns[standIn] {
					return []byte(standIn)
				}
			}
			return text
		})
	}
	return output
}
