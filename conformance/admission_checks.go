package conformance

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

// A gateway answers 401 to one address at most keylessRate times a second, after a first keylessBurst.
const keylessRate, keylessBurst = 100, 1000

func authorityBeforeBody(t *checker) {
	reader := t.key("reader", contracts.CanRead)
	for _, request := range []string{
		"PUT ~/invocations/id", "POST ~/invocations/id/resolve", "PUT ~/evaluations/id", "POST ~/tools/tool/artifacts",
		"POST ~/tools/tool/releases", "PUT ~/tools/tool/rollbacks/id", "POST ~/tools/tool/revocations",
		"POST ~/tools/tool/grants", "PUT ~/tools/tool/policy", "PUT ~/policy", "PUT ~/secrets/NAME",
		"PUT /v1/keys/id", "PUT /v1/profiles/name", "PUT /v1/executors/name", "PUT /v1/executors/name/state",
	} {
		for _, body := range []string{`{"cut short`, `["of the wrong shape"]`} {
			reader.send(request, []byte(body)).refused(contracts.Forbidden)
		}
	}
	crowded := []byte(`{"tool":"tool","cases":[{}` + strings.Repeat(",{}", contracts.MaxSuiteCases) + `]}`)
	reader.send("PUT ~/evaluations/id", crowded).refused(contracts.Forbidden)
	confined := t.key("evaluator", contracts.CanEvaluate)
	confined.send("PUT /v1/scopes/elsewhere/evaluations/id", []byte(`{"cut short`)).refused(contracts.Forbidden)
}

func sizeBeforeContent(t *checker) {
	first := t.install()
	repetitive := contracts.Grant{
		Subject: "agent", Scopes: []string{t.scope},
		Capabilities: slices.Repeat([]contracts.Capability{contracts.CanRead}, contracts.MaxSuiteCases+1),
	}
	t.admin.retry("PUT /v1/keys/"+t.name(), repetitive).refused(contracts.LimitExceeded)

	limit := contracts.ProfileSpec{}.WithDefaults().Limits.InputBytes
	large := t.request("large", "")
	large.Input = t.encode(map[string]string{"tag": "large", "padding": strings.Repeat("x", limit)})
	t.admin.put("large", large).refused(contracts.LimitExceeded)
	t.unused("large")

	t.profile = t.createProfile(contracts.ProfileSpec{Limits: contracts.Limits{InputBytes: 2 * limit}})
	t.grant(tool, contracts.GrantRequest{Profile: t.profile})
	t.ship(scripted.Source{Revision: "roomy"})
	receipt := t.admin.put("large", large).is(contracts.StateSucceeded)
	t.rollback(first.Number)
	t.unchanged(receipt, t.admin.put("large", large).receipt())
	t.dispatchedOnce("large")

	// Only a platform that has parsed this input can know that it has a key twice.
	unparsed := bytes.Replace(t.encode(large), []byte(`"padding"`), []byte(`"tag"`), 1)
	t.admin.retry("PUT ~/invocations/unparsed", unparsed).refused(contracts.LimitExceeded)
}

func keylessRequestsAreLimited(t *checker) {
	const request, senders = "GET ~/tools", 16
	// The checks that follow expect 401 again.
	t.cleanUps = append(t.cleanUps, func() { t.as("").retry(request, nil) })
	must[contracts.Page[contracts.Tool]](t.admin.send(request, nil))

	var answered atomic.Int64
	start := time.Now()
	t.together(senders, func(i int) {
		for time.Since(start) < t.Patience {
			stranger := t.as([]string{"", t.name()}[i%2])
			a := stranger.send(request, nil)
			if a.deferred() {
				a.refused(contracts.Overloaded)
				must[contracts.Page[contracts.Tool]](t.admin.send(request, nil))
				return
			}
			a.refused(contracts.Unauthenticated)
			count := answered.Add(1)
			elapsed := time.Since(start)
			t.require(float64(count) <= keylessBurst+keylessRate*elapsed.Seconds(),
				"%d requests with no valid key were answered 401 in %v; want 429 by then",
				count, elapsed.Round(time.Millisecond))
		}
		t.need(errors.New("the suite could not send them fast enough"), "reach the limit on requests with no valid key")
	})
}
