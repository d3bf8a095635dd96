package scripted

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

// Requests are what a source does with a case's exchanges.
type Requests struct {
	// Answered are the positions of the exchanges that it asks for.
	Answered []int `json:"answered,omitzero"`
	// Unexpected makes a request that no case has.
	Unexpected bool `json:"unexpected,omitzero"`
	// Unreported leaves the playback out of the result.
	Unreported bool `json:"unreported,omitzero"`
}

// Sent is the request that a lost call with hosts had journalled.
func Sent() contracts.SentRequest {
	return contracts.SentRequest{Method: "POST", Host: "host.invalid:443", Path: "/tickets"}
}

// effects are what a result says of the dispatch's conditions.
type effects struct {
	playback  *contracts.Playback
	recording *contracts.Conditions
	hasHosts  bool
}

func effectsOf(d executor.Dispatch, requests Requests) effects {
	e := effects{hasHosts: len(d.Profile.Hosts) > 0}
	conditions, _ := d.Conditions.Digest() // they have been decoded
	switch {
	case d.Record:
		e.recording = &contracts.Conditions{HTTP: []contracts.Exchange{}, Now: d.Conditions.Now}
	case conditions != "" && !requests.Unreported:
		e.playback = &contracts.Playback{Conditions: conditions, Answered: requests.Answered}
		if requests.Unexpected {
			made := contracts.ExchangeRequest{Method: "GET", URL: "https://host.invalid/other"}
			e.playback.Unexpected = []contracts.UnexpectedRequest{{Made: made, Reason: "as scripted"}}
		}
	}
	return e
}

func (e effects) addTo(result *contracts.Result, outcome contracts.Outcome) {
	if outcome != contracts.OutcomeLost {
		result.Playback, result.Recording = e.playback, e.recording
	} else if e.hasHosts {
		result.Hosts = &contracts.Traffic{
			Reached: []string{}, Refused: []string{}, Requests: []contracts.SentRequest{Sent()},
		}
	}
}
