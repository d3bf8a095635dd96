package casefile

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// explainConditions says more plainly why a case cannot be decoded, if its "now" or an exchange is the cause.
func explainConditions(value []byte, cause error) error {
	var parts struct {
		Now  jsontext.Value `json:"now"`
		HTTP jsontext.Value `json:"http"`
	}
	if strictjson.Unmarshal(value, &parts) != nil {
		return cause
	}
	if parts.Now != nil && strictjson.Unmarshal(parts.Now, new(time.Time)) != nil {
		return fmt.Errorf(`"now" must be a time with its zone, in RFC 3339 like "2027-01-15T09:00:00Z", and is %.60s`,
			parts.Now)
	}
	var exchanges []jsontext.Value
	if parts.HTTP != nil && strictjson.Unmarshal(parts.HTTP, &exchanges) != nil {
		return errors.New(`"http" must be a list, like [{"request": {...}, "response": {...}}]`)
	}
	for i, exchange := range exchanges {
		if err := strictjson.UnmarshalRequest(exchange, new(contracts.Exchange)); err != nil {
			return &contracts.ExchangeError{Position: i, Err: err}
		}
	}
	return cause
}

// exchangeOffset is where an exchange starts in the text of its case.
func exchangeOffset(value []byte, position int) int {
	wanted := jsontext.Pointer(fmt.Sprint("/http/", position))
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(value)); ; {
		if _, err := decoder.ReadToken(); err != nil {
			return 0
		}
		if decoder.StackPointer() == wanted {
			return int(decoder.InputOffset()) - 1
		}
	}
}
