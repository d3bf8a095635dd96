package main

import "github.com/qilbee-tools/platform/qilbee/learning"

func (h *host) identity(struct{}) (learning.ObserverControl, error) { return observerIdentity, nil }

// journal reads what was saved, and never what the executor answered.
func (h *host) journal(header learning.Header) (*learning.Journal, error) {
	a, err := h.attempt(header)
	return a.Journal, err
}
