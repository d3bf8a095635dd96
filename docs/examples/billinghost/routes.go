package main

import (
	"encoding/json"
	"net/http"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver"
)

type product struct {
	platform *refserver.Platform
	users    users
	ledger   ledger
}

func (p product) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, answer := range map[string]func(*http.Request, contracts.Principal) (any, error){
		"POST /tools": p.ship, "PUT /calls/{id}": p.call, "GET /bill": p.bill, "GET /usage": p.usage,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			var reply any
			user, err := p.users.signIn(r)
			if err == nil {
				reply, err = answer(r, user)
			}
			if err != nil {
				problem.From(err).ServeHTTP(w, r)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(reply)
		})
	}
	return mux
}

func (p product) ship(r *http.Request, user contracts.Principal) (any, error) {
	request, err := decode[contracts.EvaluationRequest](r)
	if err != nil {
		return nil, err
	}
	c := p.platform.Client(user)
	evaluation, err := c.Evaluate(r.Context(), client.NewID(), request)
	if err == nil {
		evaluation, err = c.Decide(r.Context(), evaluation, nil)
	}
	if err != nil {
		return nil, err
	}
	return c.Publish(r.Context(), request.Tool, contracts.PublishRequest{Decision: evaluation.ID})
}

func (p product) call(r *http.Request, user contracts.Principal) (any, error) {
	request, err := decode[contracts.CallRequest](r)
	if err != nil {
		return nil, err
	}
	return p.platform.Client(user).Call(r.Context(), r.PathValue("id"), request)
}

// bill is from the host's own ledger, and usage from the platform. They agree once both have caught up.
func (p product) bill(r *http.Request, user contracts.Principal) (any, error) {
	return p.ledger.totals(r.Context(), user.Tenant)
}

func (p product) usage(r *http.Request, user contracts.Principal) (any, error) {
	return client.Collect(p.platform.Client(user).Usage(r.Context()))
}

func decode[T any](r *http.Request) (request T, _ error) {
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return request, contracts.InvalidRequest.Errorf("the body: %v", err)
	}
	return request, nil
}
