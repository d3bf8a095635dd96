package developer

import (
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// A model must see more of an answer than of a value, to learn its shape. Each case shows at most
// shownExchanges, and the cases of a prompt share allExchangeBytes.
const shownExchanges, messageBytes, allExchangeBytes = 8, 2000, 24 << 10

const requestRules = `Its requests are answered from the case, and never sent. It must use the same method, URL, ` +
	`headers and body as the case, but for what "ignore" names. Any other request fails the case. ` +
	`Each that is not a GET or a HEAD must be made exactly once. ` +
	`A case that lists no request allows none. Where a request has %q, send %s.`

// conditions shows a case's clock, and about as many bytes of its exchanges as there is room for.
func (w *promptWriter) conditions(c contracts.Conditions, room int) {
	if !c.Now.IsZero() {
		w.line("  the clock shows: %s", c.Now.UTC().Format(time.RFC3339Nano))
	}
	start := w.Len()
	for i, exchange := range c.HTTP {
		if i == shownExchanges || w.Len()-start >= room {
			w.line("  and %d more requests", len(c.HTTP)-i)
			return
		}
		// They have just been decoded.
		request, _ := strictjson.Marshal(exchange.Request)
		response, _ := strictjson.Marshal(exchange.Response)
		w.line("  it requests: %s", valueWithin(request, min(messageBytes, room/2)))
		w.line("  and is answered: %s", valueWithin(response, min(messageBytes, room/2)))
	}
}

// roomForExchanges is each case's share.
func roomForExchanges(cases []contracts.Case) int {
	lacksAny := func(c contracts.Case) bool { return len(c.HTTP) == 0 }
	return allExchangeBytes / max(1, len(slices.DeleteFunc(slices.Clone(cases), lacksAny)))
}

// network tells the model what it may reach, and how its requests are tested.
func (w *promptWriter) network(brief contracts.Brief) {
	hosts := brief.Options.Hosts
	if len(hosts) > 0 {
		w.line("It may reach only these hosts: %s", list(hosts))
	}
	if len(hosts) == 0 && !slices.ContainsFunc(brief.Cases, func(c contracts.Case) bool { return c.HTTP != nil }) {
		return
	}
	w.line(requestRules, contracts.CaseInvocationID, w.language.InvocationID)
	if len(brief.Options.Secrets) > 0 {
		w.line("A secret's variable may hold a placeholder, such as %q. Send the variable's value as it is, "+
			"where the case has the placeholder, or else in the Authorization header.",
			contracts.SecretPlaceholder(brief.Options.Secrets[0]))
	}
}
