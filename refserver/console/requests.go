package console

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// requests is what the proxy said of a call's requests.
type requests struct {
	Unexpected []unexpectedRequest
	Hints      []string
}

type unexpectedRequest struct{ Made, Nearest, Reason string }

// requestsOf takes the exchanges of the case that the call ran, if the page has those.
func requestsOf(result contracts.Result, exchanges []contracts.Exchange) (shown requests) {
	if result.Hosts != nil {
		shown.Hints = result.Hosts.Hints
	}
	if result.Playback == nil {
		return shown
	}
	for _, unexpected := range result.Playback.Unexpected {
		request := unexpectedRequest{Made: compactRequest(unexpected.Made), Reason: unexpected.Reason}
		if at := unexpected.Nearest; at != nil && *at >= 0 && *at < len(exchanges) {
			request.Nearest = compactRequest(exchanges[*at].Request)
		}
		shown.Unexpected = append(shown.Unexpected, request)
	}
	return shown
}

func compactRequest(request contracts.ExchangeRequest) string {
	encoded, _ := strictjson.Marshal(request) // it has just been decoded
	return compactJSON(encoded)
}
