package contracts

import (
	"encoding/json"
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// The limits on the exchanges of one case, and on those that one call records.
const (
	MaxExchanges     = 256
	MaxExchangeBytes = 4 << 20
)

// CaseInvocationID is the invocation ID that a tool sees while its requests are
// answered from a case. A recording has it in place of the real one.
const CaseInvocationID = "qilbee-case"

// MinRecordedIDLength keeps an invocation ID like "1" from being replaced wherever that digit is.
const MinRecordedIDLength = 8

// The errors that an exchange may have in place of an answer.
const (
	ExchangeTimeout = "timeout"
	ExchangeReset   = "reset"
)

// IgnoreBody stands for the whole body in a request's Ignore.
const IgnoreBody = "body"

const (
	// TokenStandInPrefix starts each TokenStandIn.
	TokenStandInPrefix = "qilbee-token"
	// MinTokenLength is the length from which a credential is taken to be too hard to guess from its stand-in.
	MinTokenLength = 16
)

// TokenStandIn is what a recording has in place of a credential that is no secret of the tool's, such as
// an access token in a reply. It depends only on the token, so all calls of a tree agree on it.
func TokenStandIn(token string) string {
	if len(token) < MinTokenLength {
		return TokenStandInPrefix
	}
	return TokenStandInPrefix + "-" + digest.Bytes([]byte(token)).Hex()[:8]
}

// Conditions are what a case fixes of the world outside its call (E6).
type Conditions struct {
	HTTP []Exchange `json:"http,omitzero" doc:"The requests that the call makes, and their answers. An empty list means that it makes none."`
	Now  time.Time  `json:"now,omitzero" doc:"What the tool's clock shows."`
}

// Digest is empty for conditions that fix nothing.
func (c Conditions) Digest() (digest.Digest, error) {
	if c.HTTP == nil && c.Now.IsZero() {
		return "", nil
	}
	c.Now = c.Now.UTC()
	return digest.Of(c)
}

// Exchange is one HTTP request, and its answer.
type Exchange struct {
	Request  ExchangeRequest  `json:"request"`
	Response ExchangeResponse `json:"response"`
}

// Body is at most one of its fields.
type Body struct {
	JSON   json.RawMessage `json:"json,omitzero"`
	Text   string          `json:"text,omitzero"`
	Base64 []byte          `json:"base64,omitzero"`
}

// Bytes is the body as it is sent.
func (b Body) Bytes() []byte {
	switch {
	case b.JSON != nil:
		return b.JSON
	case b.Text != "":
		return []byte(b.Text)
	}
	return b.Base64
}

// ExchangeRequest is a request that a call is expected to make.
type ExchangeRequest struct {
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitzero" doc:"Those that it must have. Others are not compared."`
	Body
	Ignore []string `json:"ignore,omitzero" doc:"Values that may differ: a JSON pointer into the body, ?NAME for a parameter of the query, or body for all of it."`
}

// HasEffect reports whether the request must be made exactly once.
func (r ExchangeRequest) HasEffect() bool {
	return r.Method != "GET" && r.Method != "HEAD" //nolint:usestdlibvars // this package does not link net/http
}

// ExchangeResponse has a status, or else an error.
type ExchangeResponse struct {
	Status  int               `json:"status,omitzero"`
	Headers map[string]string `json:"headers,omitzero"`
	Body
	Error string `json:"error,omitzero" enum:"timeout,reset" doc:"In place of an answer: silence, or a broken connection."`
}

// Playback is what an executor says of a call that ran under a case's conditions.
type Playback struct {
	Conditions digest.Digest `json:"conditions"`
	// Answered has an exchange's position, from 0, once for each request with an effect that it answered,
	// and once if it answered any other. It is sorted, and holds a position at most twice.
	Answered []int `json:"answered,omitzero" doc:"Positions of the exchanges that answered a request, from 0."`
	// Unexpected are the first few requests that no exchange answered.
	Unexpected []UnexpectedRequest `json:"unexpected,omitzero"`
}

// UnexpectedRequest is a request that a case lacks, or has fewer times than it was made.
type UnexpectedRequest struct {
	Made    ExchangeRequest `json:"made" doc:"Cut, if it is long."`
	Nearest *int            `json:"nearest,omitzero" doc:"The position of the exchange that is most like it."`
	Reason  string          `json:"reason"`
}

// SentRequest is a request that the proxy was about to send. One whose bytes it
// passed on unread has the method CONNECT, and no path.
type SentRequest struct {
	Method string `json:"method"`
	Host   string `json:"host"`
	Path   string `json:"path,omitzero" doc:"With secrets masked, and no query."`
}
