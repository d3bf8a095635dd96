package client

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

const (
	// attemptTimeout bounds one exchange. It is above any wait that the client asks of a server.
	// Of a stream, it bounds each silence.
	attemptTimeout = 2 * time.Minute
	// pushTimeout also allows for installing the revision's packages.
	pushTimeout = 17 * time.Minute
)

// namedByCaller are the collections whose members have an ID that a caller chose.
var namedByCaller = []string{
	"invocations", "trials", "evaluations", "rollbacks", "signals", "renewals",
	"developments", "claims", "reports", "erasures", "moves", "keys",
}

// request is what each attempt sends.
type request struct {
	method, target string
	body           []byte
	timeout        time.Duration
	// names maps each collection in the path to the member that follows it, as "tools" to a tool's name.
	names map[string]string
	// id is the ID under which the request is safe to repeat, if it has one.
	id string
	// generatedID is whether no earlier request can have had that ID.
	generatedID bool
	// polling is whether it asks after something that a server has accepted.
	polling bool
}

func newRequest(method, target string, message any) (request, error) {
	r := request{method: method, target: target, timeout: attemptTimeout, names: map[string]string{}}
	route, _, _ := strings.Cut(strings.TrimPrefix(target, "/v1/"), "?")
	for pair := range slices.Chunk(strings.Split(route, "/"), 2) {
		if len(pair) < 2 {
			break
		}
		name, _ := url.PathUnescape(pair[1]) // path escaped it
		r.names[pair[0]] = name
		if slices.Contains(namedByCaller, pair[0]) {
			r.id = name
		}
	}
	switch message := message.(type) {
	case nil:
		return r, nil
	case contracts.CallRequest:
		r.generatedID = message.GeneratedID
	case contracts.PublishRequest:
		r.id = message.Decision
	case contracts.PushRequest, contracts.EvaluationRequest, contracts.WorkerReport, contracts.RollbackRequest:
		r.timeout = pushTimeout
	}
	var err error
	if r.body, err = encode(message); err != nil {
		return r, contracts.InvalidRequest.Errorf("the request is not valid JSON or not UTF-8: %v", err)
	}
	return r, nil
}

// encode does not search a call's large input for duplicate keys, which takes many times its size in memory.
func encode(message any) ([]byte, error) {
	call, ok := message.(contracts.CallRequest)
	if !ok || len(call.Input) <= strictjson.LargeBytes {
		return strictjson.Marshal(message)
	}
	input := call.Input
	call.Input = json.RawMessage("null")
	envelope, err := strictjson.Marshal(call)
	if err != nil {
		return nil, err
	}
	before, after, _ := bytes.Cut(envelope, []byte(`"input":null`))
	body := bytes.NewBuffer(make([]byte, 0, len(envelope)+len(input)))
	body.Write(before)
	body.WriteString(`"input":`)
	err = json.Compact(body, input)
	body.Write(after)
	return body.Bytes(), err
}

// isTransfer reports whether the request moves a file, which has no ID and is harmless to repeat.
func (r request) isTransfer() bool { return r.names["files"] != "" }

// inconclusive reports whether a code is a transient failure that can come before any ID is looked up.
func (r request) inconclusive(code contracts.Code) bool {
	if r.isTransfer() {
		return false
	}
	switch code {
	case contracts.Unavailable, contracts.Overloaded, contracts.RestorePending, contracts.Misdirected,
		contracts.Internal:
		return true
	case contracts.NoExecutor, contracts.DiskFull, contracts.PackagesUnavailable:
		// A call gets these only once its ID has been found unused (I3).
		return r.method != http.MethodPut || r.names["invocations"] == ""
	default:
		return false
	}
}
