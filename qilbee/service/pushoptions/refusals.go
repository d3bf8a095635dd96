package pushoptions

import (
	"errors"
	"fmt"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

// LacksFunction recognises the harness's refusal of a function that the source does not have.
func LacksFunction(err error) bool {
	return errors.Is(err, contracts.InvalidSource) &&
		strings.Contains(err.Error(), "cannot be loaded: there is no function ")
}

// Explain adds what was inherited to a refusal, since the author did not write that, and it may be the cause.
func Explain(err error, inherited contracts.PushOptions, release int) error {
	refusal, ok := errors.AsType[*contracts.Error](err)
	flags := inherited.Flags()
	if !ok || flags == "" {
		return err
	}
	explained := *refusal
	explained.Message = fmt.Sprintf("%s\nIt inherits %s from release %d; --no-inherit starts afresh.",
		strings.TrimRight(refusal.Message, "\n"), flags, release)
	return &explained
}
