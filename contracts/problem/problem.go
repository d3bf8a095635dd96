// Package problem maps refusals to RFC 9457 documents, and back to the same refusals.
package problem

import (
	"cmp"
	"errors"
	"maps"
	"mime"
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

	Replay *contracts.Replay `json:"replay,omitzero" doc:"With answers_changed."`

	retryAfter time.Duration
}

// From describes an error. Only a refusal's message is repeated: any other
// error may hold things that the caller must not see.
func From(err error) Problem {
	refusal, ok := errors.AsType[*contracts.Error](err)
	if !ok {
		refusal = &contracts.Error{Code: contracts.Internal, Message: "the server failed; its log has the cause"}
	}
	status := cmp.Or(statuses[refusal.Code], http.StatusConflict)
	return Problem{http.StatusText(status), status, refusal.Code, refusal.Message, refusal.Replay, refusal.RetryAfter}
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
	return &contracts.Error{Code: p.Code, Message: p.Detail, RetryAfter: RetryAfter(header), Replay: p.Replay}, true
}

// Recognize is Parse for a reply that a proxy or another product may have made. It takes only a
// problem as Qilbee sends one: with its media type and members, and a known code under that code's status.
func Recognize(status int, header http.Header, body []byte) (*contracts.Error, bool) {
	var p struct {
		Problem
		// Qilbee sends neither of these standard members.
		Type     string `json:"type"`
		Instance string `json:"instance"`
	}
	mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if mediaType != ContentType || strictjson.Unmarshal(body, &p) != nil {
		return nil, false
	}
	if p.Title == "" || p.Status != status || p.Type != "" || p.Instance != "" || !sentWith(p.Code, status) {
		return nil, false
	}
	return Parse(header, body)
}

func sentWith(code contracts.Code, status int) bool {
	// These are for a request of the wrong shape, and for a body that came too slowly.
	unreadable := status == http.StatusUnprocessableEntity || status == http.StatusRequestTimeout
	return statuses[code] == status || (code == contracts.InvalidRequest && unreadable)
}

// RetryAfter reads that header, as seconds or as a date. It is 0 if there is no wait.
func RetryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date), 0)
	}
	seconds, _ := strconv.ParseUint(value, 10, 32) // a larger number is read as the largest
	return time.Duration(seconds) * time.Second
}

// statuses has every code. A client takes a reply with any other for another product's.
var statuses = map[contracts.Code]int{
	contracts.InvalidRequest:      http.StatusBadRequest,
	contracts.Unauthenticated:     http.StatusUnauthorized,
	contracts.Forbidden:           http.StatusForbidden,
	contracts.NotGranted:          http.StatusForbidden,
	contracts.QuotaExceeded:       http.StatusForbidden,
	contracts.CallDeclined:        http.StatusForbidden,
	contracts.NotFound:            http.StatusNotFound,
	contracts.IdempotencyConflict: http.StatusConflict,
	contracts.ReleaseMismatch:     http.StatusConflict,
	contracts.ReferenceMismatch:   http.StatusConflict,
	contracts.NotReleased:         http.StatusConflict,
	contracts.ArtifactRevoked:     http.StatusConflict,
	contracts.ToolArchived:        http.StatusConflict,
	contracts.DecisionNotAccepted: http.StatusConflict,
	contracts.DecisionStale:       http.StatusConflict,
	contracts.AlreadyPublished:    http.StatusConflict,
	contracts.AlreadyDecided:      http.StatusConflict,
	contracts.NoRollbackTarget:    http.StatusConflict,
	contracts.BreakingChange:      http.StatusConflict,
	contracts.CasesChanged:        http.StatusConflict,
	contracts.AnswersChanged:      http.StatusConflict,
	contracts.StillOpen:           http.StatusConflict,
	contracts.LeaseLost:           http.StatusConflict,
	contracts.RevisionMismatch:    http.StatusConflict,
	contracts.BudgetExhausted:     http.StatusConflict,
	contracts.ExecutorInUse:       http.StatusConflict,
	contracts.LimitExceeded:       http.StatusRequestEntityTooLarge,
	contracts.Misdirected:         http.StatusMisdirectedRequest,
	contracts.InvalidInput:        http.StatusUnprocessableEntity,
	contracts.InvalidSource:       http.StatusUnprocessableEntity,
	contracts.InvalidSchema:       http.StatusUnprocessableEntity,
	contracts.InvalidCases:        http.StatusUnprocessableEntity,
	contracts.UnknownFile:         http.StatusUnprocessableEntity,
	contracts.UnknownPolicy:       http.StatusUnprocessableEntity,
	contracts.Overloaded:          http.StatusTooManyRequests,
	contracts.Internal:            http.StatusInternalServerError,
	contracts.NoExecutor:          http.StatusServiceUnavailable,
	contracts.Unavailable:         http.StatusServiceUnavailable,
	contracts.PackagesUnavailable: http.StatusServiceUnavailable,
	contracts.OutcomeUnknown:      http.StatusServiceUnavailable,
	contracts.RestorePending:      http.StatusServiceUnavailable,
	contracts.DiskFull:            http.StatusInsufficientStorage,
}
