package main

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/qilbee/learning"
)

// worldFile holds what new orders need before a commit.
const worldFile = "world.json"

// order is what a case stands for: a public task, and the world that is hidden behind it.
type order struct {
	Task  json.RawMessage `json:"task"`
	World learning.State  `json:"world"`
}

// changeWorld applies to later cohorts. One that is frozen keeps its orders.
func changeWorld(files disk, to learning.Requirement) error {
	if !slices.Contains([]learning.Requirement{learning.Required, learning.Unnecessary, learning.Forbidden}, to) {
		return errors.New("a requirement is required, unnecessary or forbidden")
	}
	return files.save(worldFile, to)
}

func orderFile(c learning.Case) string { return "orders/" + c.TaskDigest.Hex() + ".json" }

// newCase saves an order from the world as it is now. Nothing in its task gives away the seed or the requirement.
func (h *host) newCase() (learning.Case, error) {
	o := order{
		fmt.Appendf(nil, `{"goal":"commit the order","order":%q}`, rand.Text()),
		learning.State{Requirement: learning.Required},
	}
	if err := h.load(worldFile, &o.World.Requirement); err != nil {
		return learning.Case{}, err
	}
	c := learning.Case{
		TaskDigest:         must(learning.Digest(o.Task)),
		InitialStateDigest: must(learning.Digest(o.World)),
		Seed:               rand.Text(),
	}
	return c, h.save(orderFile(c), o)
}

func (h *host) order(c learning.Case) (o order, err error) {
	if c.TaskDigest.Valid() {
		err = h.load(orderFile(c), &o)
	}
	if err != nil || o.Task == nil || !learning.Digests(o.World, c.InitialStateDigest) {
		return o, cmp.Or(err, errors.New("the case is not one of this host's"))
	}
	return o, nil
}
