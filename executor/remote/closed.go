package remote

import (
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
)

// An object that has a digest is closed: a reader takes the digest of the fields that it knows. These
// functions name the field that makes it differ from the sender's, which would otherwise look like a forgery.

const strayField = "has the field %.120q, which is unknown, or is empty and must be left out"

func reportMisfit(body []byte, reply any) error {
	switch dropped, added := strictjson.Changed(body, reply, "evidence", "result", "request"); {
	case dropped != "":
		return fmt.Errorf("it "+strayField, dropped)
	case added != "":
		return fmt.Errorf("it lacks the field %.120q", added)
	}
	return nil
}

func checkClosed(body []byte, d *executor.Dispatch) error {
	if dropped, _ := strictjson.Changed(body, d, "ticket", "artifact", "profile"); dropped != "" {
		return contracts.InvalidRequest.Errorf("the dispatch "+strayField, dropped)
	}
	return nil
}
