// Package remote carries the Executor interface over HTTP. Each method is a
// POST of one JSON document, under a bearer credential. Only a file's bytes go as they are.
package remote

import "github.com/qilbee-tools/platform/contracts"

const (
	pathInfo           = "/v1/info"
	pathDescribe       = "/v1/describe"
	pathDispatch       = "/v1/dispatch"
	pathStatus         = "/v1/status"
	pathCancel         = "/v1/cancel"
	pathAnswer         = "/v1/answer"
	pathUnacknowledged = "/v1/unacknowledged"
	pathAcknowledge    = "/v1/acknowledge"
	pathRecall         = "/v1/recall"
	pathStage          = "/v1/stage"
	pathPutFile        = "/v1/put-file"
	pathOpenFile       = "/v1/open-file"
	pathEvents         = "/v1/events"
	pathCheckIn        = "/v1/check-in"

	jsonType = "application/json"

	// maxMessage fits the largest payload beside a case's exchanges, and a source, a lock
	// and secrets in which every byte is escaped.
	maxMessage = contracts.MaxPayloadBytes + 2*contracts.MaxExchangeBytes + 12<<20
)

type nothing struct{}

type unacknowledgedRequest struct {
	After string `json:"after"`
}

type unacknowledgedReply struct {
	Tickets []contracts.Ticket `json:"tickets"`
}
