package client

import (
	"reflect"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// recognizes reports whether a successful reply is Qilbee's answer to the request. Any JSON object
// decodes into any reply type, so it looks for fields that every server version sets.
func (r request) recognizes(reply any, body []byte) bool {
	switch reply := reply.(type) {
	case contracts.Receipt:
		open := reply.State == contracts.StateRunning || reply.State == contracts.StateUnknown
		return reply.ID == r.id && (open || reply.State.Final())
	case contracts.Evaluation: // an equal evaluation answers under its own ID
		return reply.ID != "" && reply.Candidate.Valid()
	case contracts.Development:
		return reply.ID == r.names["developments"] && reply.Tool != ""
	case contracts.Release:
		return reply.Tool == r.names["tools"] && reply.Artifact.Valid()
	case contracts.CanaryStatus:
		return reply.Tool == r.names["tools"] && reply.Artifact.Valid()
	case contracts.ToolCanaries:
		return hasMember(body, "running")
	case contracts.Replay:
		return reply.Candidate.Valid()
	case contracts.AddedCase:
		return reply.Tool == r.names["tools"] && hasMember(body, "added")
	case contracts.Signal:
		return reply.ID == r.id && reply.Artifact.Valid()
	case contracts.Erasure:
		return reply.ID == r.id && !reply.StartedAt.IsZero()
	case contracts.Move:
		return reply.ID != "" && !reply.StartedAt.IsZero()
	case contracts.Artifact:
		return reply.Tool == r.names["tools"] && reply.Digest.Valid()
	case contracts.Tool:
		return reply.Name == r.names["tools"] && hasMember(body, "release")
	case contracts.RevokeResult:
		return r.recognizes(reply.Tool, body)
	case contracts.ArchiveResult:
		return r.recognizes(reply.Tool, body)
	case contracts.File:
		return string(reply.Digest) == r.names["files"]
	case contracts.Profile:
		return reply.Digest.Valid()
	case contracts.SuiteInfo:
		return reply.Digest.Valid()
	case contracts.Key:
		return reply.ID == r.id && reply.Subject != ""
	case contracts.IssuedKey:
		return reply.ID != "" && reply.Subject != ""
	case contracts.Secret:
		return reply.Name == r.names["secrets"] && hasMember(body, "set_by")
	case contracts.ExecutorStatus:
		return (reply.Name == r.names["executors"] || r.target == path("join")) && reply.PublicKey != ""
	case contracts.PolicyStatus:
		return reply.Rule != ""
	case contracts.Claim:
		return hasMember(body, "fence")
	case contracts.TenantLimits:
		return reply.Tenant == r.names["tenants"] && hasMember(body, "quotas")
	case contracts.Retention:
		return hasMember(body, "keep_ms")
	default: // what only reads return, such as a page. A write's reply needs a case above.
		return !reflect.ValueOf(reply).IsZero()
	}
}

// hasMember is for a field whose zero value is a valid answer.
func hasMember(body []byte, name string) bool {
	var members map[string]any
	_ = strictjson.Unmarshal(body, &members) // it has been decoded once
	_, found := members[name]
	return found
}
