package learning

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// TimeLayout is the one spelling of a time on this protocol, in UTC.
const TimeLayout = "2006-01-02T15:04:05.000Z"

// Digest is plain RFC 8785, as everywhere on this protocol.
func Digest(value any) (digest.Digest, error) {
	_, sum, err := encode(value)
	return sum, err
}

func encode(value any) (encoded []byte, sum digest.Digest, err error) {
	if encoded, err = strictjson.Marshal(value); err == nil {
		sum, err = digest.RFC8785(encoded)
	}
	return encoded, sum, err
}

// Digests reports whether a value has a digest.
func Digests(value any, want digest.Digest) bool {
	got, err := Digest(value)
	return err == nil && got == want
}

// Decode reads a message. An unknown field is an error, and so is the absence of one that cannot be null.
func Decode(message []byte, into any) error {
	if err := strictjson.Check("the message", message); err != nil {
		return err
	}
	if err := strictjson.UnmarshalRequest(message, into); err != nil {
		return err
	}
	encoded, errEncode := strictjson.Marshal(into)
	whole, errWhole := strictjson.Decode(encoded)
	given, errGiven := strictjson.Decode(message)
	if err := errors.Join(errEncode, errWhole, errGiven); err != nil {
		return err
	}
	return checkPresent(whole, given, "")
}

// checkPresent finds a field that the message lacks, and that decoding filled with a zero value.
func checkPresent(whole, given any, place string) error {
	if whole != nil && given == nil {
		return fmt.Errorf("the value at %.200q is missing", cmp.Or(place, "/"))
	}
	switch whole := whole.(type) {
	case map[string]any:
		members, _ := given.(map[string]any)
		for name, member := range whole {
			if err := checkPresent(member, members[name], place+"/"+name); err != nil {
				return err
			}
		}
	case []any:
		items, _ := given.([]any)
		for i := range min(len(whole), len(items)) {
			if err := checkPresent(whole[i], items[i], fmt.Sprint(place, "/", i)); err != nil {
				return err
			}
		}
	}
	return nil
}

// UnmarshalJSON allows unknown fields, as the protocol does here.
func (o *ObserverControl) UnmarshalJSON(data []byte) error {
	type plain ObserverControl
	return strictjson.Unmarshal(data, (*plain)(o))
}

// UnmarshalJSON allows unknown fields, as the protocol does here.
func (p *Pin) UnmarshalJSON(data []byte) error {
	type plain Pin
	return strictjson.Unmarshal(data, (*plain)(p))
}

// Time reads a time in TimeLayout, and gives zero for any other spelling.
func Time(text string) time.Time {
	parsed, err := time.Parse(TimeLayout, text)
	if err != nil || parsed.Format(TimeLayout) != text {
		return time.Time{}
	}
	return parsed
}

// Milliseconds is an instant as the protocol writes it.
func Milliseconds(at time.Time) uint64 { return uint64(max(at.UnixMilli(), 0)) }

func isLabel(text string, most int) bool { return strings.TrimSpace(text) != "" && len(text) <= most }

// SameJSON reports whether two values have the same digest.
func SameJSON(a, b any) bool {
	sum, err := Digest(a)
	return err == nil && Digests(b, sum)
}

// rule is one condition, and what is wrong if it does not hold.
type rule struct {
	holds bool
	fault string
}

func firstBroken(rules ...rule) error {
	for _, r := range rules {
		if !r.holds {
			return errors.New(r.fault)
		}
	}
	return nil
}
