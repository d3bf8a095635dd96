package strictjson_test

import (
	"bytes"
	jsonv1 "encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

func rows(count int) string {
	list := make([]string, count)
	for i := range list {
		list[i] = fmt.Sprintf(`{"id":%d,"name":"customer %[1]d","score":%[1]d.25,"active":true,"tags":["a","b"]}`, i)
	}
	return `{"input":[` + strings.Join(list, ",") + `]}`
}

func TestPartsAddUpToTheEncoding(t *testing.T) {
	for _, payload := range []string{rows(100), `1`} {
		raw := jsonv1.RawMessage(payload)
		for _, value := range []any{
			raw, &raw, contracts.Report{Result: contracts.Result{Output: raw, Logs: "0"}},
			map[string]any{"b": raw, "a": []jsonv1.RawMessage{raw, nil, raw}},
		} {
			want, errWant := strictjson.Marshal(value)
			parts, err := strictjson.MarshalParts(value)
			if err != nil || errWant != nil {
				t.Fatal(err, errWant)
			}
			read, _ := io.ReadAll(parts.Reader())
			if !bytes.Equal(read, want) || !bytes.Equal(parts.Bytes(), want) || parts.Len() != len(want) {
				t.Errorf("%T of %.40s: the parts are %.80s", value, payload, read)
			}
		}
	}
}

func TestLargePayloadsAreDecodedAsSmallOnesAre(t *testing.T) {
	type mixed struct {
		Input  jsonv1.RawMessage `json:"input"`
		Output any               `json:"output"`
	}
	large := rows(100)
	for _, payload := range []string{
		large, `1`, " " + large, strings.Replace(large, "customer", `\u0041`, 1),
		strings.Replace(large, `"name"`, `"id"`, 1), large[:len(large)-1], large + `,"x":1`,
	} {
		document := fmt.Sprintf(`{"input": %s,"tool":"a","output":%[1]s,"result":{"output":%[1]s}} `, payload)
		for _, kind := range []any{
			jsonv1.RawMessage{}, mixed{}, contracts.Report{}, map[string]any{}, map[string]jsonv1.RawMessage{}, 0,
			struct {
				contracts.CallRequest
				contracts.Report
				Output jsonv1.RawMessage `json:"output"`
			}{},
		} {
			got, want := reflect.New(reflect.TypeOf(kind)).Interface(), reflect.New(reflect.TypeOf(kind)).Interface()
			data := []byte(document)
			err, errWant := strictjson.UnmarshalInPlace(data, got), strictjson.Unmarshal([]byte(document), want)
			if fmt.Sprint(err) != fmt.Sprint(errWant) || !reflect.DeepEqual(got, want) || string(data) != document {
				t.Errorf("%T of %.40s differs: %v, want %v", kind, payload, err, errWant)
			}
		}
	}
}

func TestALargePayloadIsNotCopied(t *testing.T) {
	payload := []byte(rows(100))
	parts, err := strictjson.MarshalParts(contracts.CallRequest{Input: payload})
	if err != nil || len(parts) != 3 || &parts[1][0] != &payload[0] {
		t.Fatalf("%d parts, %v", len(parts), err)
	}
	var inPlace, withInput contracts.CallRequest
	data := parts.Bytes()
	for request, err := range map[*contracts.CallRequest]error{
		&inPlace:   strictjson.UnmarshalInPlace(data, &inPlace),
		&withInput: strictjson.UnmarshalWithInput(data, &withInput, &withInput.Input),
	} {
		if err != nil || !bytes.Equal(request.Input, payload) || &request.Input[0] != &data[len(parts[0])] {
			t.Errorf("got a copy, or %.40s, %v", request.Input, err)
		}
	}
}

// BenchmarkPasses times each pass that a call makes over 1 MB of rows.
func BenchmarkPasses(b *testing.B) {
	payload := []byte(rows(12_500))
	request, _ := strictjson.Marshal(contracts.CallRequest{Input: payload})
	const row = `{"type":"object","properties":{"id":{"type":"integer"},"name":{"type":"string"}},"required":["id"]}`
	typed, err := schema.Compile("it", []byte(`{"properties":{"input":{"type":"array","items":`+row+`}}}`))
	if err != nil {
		b.Fatal(err)
	}
	for name, pass := range map[string]func() error{
		"check":     func() error { return strictjson.Check("it", payload) },
		"validate":  func() error { return typed.Validate("it", payload) },
		"unmarshal": func() error { return strictjson.UnmarshalInPlace(request, new(contracts.CallRequest)) },
		"marshal": func() error {
			_, err := strictjson.MarshalParts(contracts.CallRequest{Input: payload})
			return err
		},
		"digest": func() error {
			_, err := digest.JSON(payload)
			return err
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(payload)))
			for b.Loop() {
				if err := pass(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestUnmarshalKnownTakesNoUnknownField(t *testing.T) {
	for _, input := range []string{`{"any":1}`, `"` + strings.Repeat("x", 1<<16) + `"`} {
		for ticket, want := range map[string]bool{`{"name":"a"}`: true, `{"name":"a","zone":1}`: false} {
			var message struct {
				Input  jsonv1.RawMessage `json:"input"`
				Ticket struct {
					Name string `json:"name"`
				} `json:"ticket"`
			}
			known := strictjson.UnmarshalKnown([]byte(`{"input":`+input+`,"ticket":`+ticket+`}`), &message)
			if known != want || (string(message.Input) == input) != want || (message.Ticket.Name == "a") != want {
				t.Errorf("%s with an input of %d bytes: known is %v, in %.80v", ticket, len(input), known, message)
			}
		}
	}
}
