// Package problem maps refusals to RFC 9457 documents, and back to the same refusals.
package problem

import (
	"errors"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// ContentType is the media type of a Problem.
const ContentType = "application/problem+json"

// Problem is a refusal on the wire.
type Problem struct {
	Title  string         `json:"title"`
	Status int            `json:"status"`
	Code   contracts.Code `json:"code" doc:"Stable name of the refusal."`
	Detail string         `json:"detail"`

	retryAfter time.Duration
}

// From describes an error. Only a refusal's message is repeated: any other
// error may hold things that the caller must not see.
func From(err error) Problem {
	refusal, ok := errors.AsType[*contracts.Error](err)
	if !ok {
		refusal = &contracts.Error{Code: contracts.Internal, Message: "the server failed; its log has the cause"}
	}
	status := status(refusal.Code)
	return Problem{http.StatusText(status), status, refusal.Code, refusal.Message, refusal.RetryAfter}
}

// Header returns the headers that go with the problem.
func (p Problem) Header() http.Header {
	header := http.Header{"Content-Type": {ContentType}}
	if p.retryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int((p.retryAfter+time.Second-1)/time.Second)))
	}
	if p.Code == contracts.Unauthenticated {
		header.Set("WWW-Authenticate", "Bearer")
	}
	return header
}

// ServeHTTP answers a request with the problem.
func (p Problem) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	maps.Copy(w.Header(), p.Header())
	w.WriteHeader(p.Status)
	body, _ := strictjson.Marshal(p)
	_, _ = w.Write(body)
}

// Parse returns the refusal in a reply, if it holds one.
func Parse(header http.Header, body []byte) (*contracts.Error, bool) {
	var p Problem
	if err := strictjson.Unmarshal(body, &p); err != nil || p.Code == "" {
		return nil, false
	}
	seconds, _ := strconv.Atoi(header.Get("Retry-After"))
	return &contracts.Error{Code: p.Code, Message: p.Detail, RetryAfter: time.Duration(seconds) * time.Second}, true
}

func status(code contracts.Code) int {
	switch code {
	case contracts.InvalidRequest:
		return http.StatusBadRequest
	case contracts.Unauthenticated:
		return http.StatusUnauthorized
	case contracts.Forbidden, contracts.NotGranted:
		return http.StatusForbidden
	case contracts.NotFound:
		return http.StatusNotFound
	case contracts.LimitExceeded:
		return http.StatusRequestEntityTooLarge
	case contracts.InvalidInput, contracts.InvalidSource, contracts.InvalidSchema, contracts.InvalidCases, contracts.UnknownPolicy:
		return http.StatusUnprocessableEntity
	case contracts.Misdirected:
		return http.StatusMisdirectedRequest
	case contracts.Overloaded:
		return http.StatusTooManyRequests
	case contracts.NoExecutor, contracts.Unavailable, contracts.PackagesUnavailable, contracts.OutcomeUnknown, contracts.RestorePending:
		return http.StatusServiceUnavailable
	case contracts.DiskFull:
		return http.StatusInsufficientStorage
	case contracts.Internal:
		return http.StatusInternalServerError
	default:
		return http.StatusConflict
	}
}
