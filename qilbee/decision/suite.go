package decision

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// CheckSize refuses too many cases, or too large ones. It allocates nothing, so it goes before any work on them.
func CheckSize(cases []contracts.Case) error {
	if len(cases) > contracts.MaxSuiteCases {
		return tooManyCases(len(cases))
	}
	size := 0
	for _, c := range cases {
		size += len(c.ID) + len(c.Input) + len(c.Expected) + len(c.Matches) + len(c.Raises) + c.ExchangeBytes()
	}
	return contracts.CheckSize("the suite", size, contracts.MaxSuiteBytes)
}

// Extend adds cases to those that a tool holds. A case that is there already
// counts once, and one that would change or contradict another is refused (R5).
// It takes only the given cases that are hidden, or only those that are not, so
// that a visible case can never be used to probe the hidden ones. admit judges
// the input of each case that is new.
func Extend(held, given []contracts.Case, hidden bool, admit func(contracts.Case) error) ([]contracts.Case, error) {
	if err := CheckSize(given); err != nil {
		return nil, err
	}
	b := suiteBuilder{places: map[slot]int{}}
	for _, c := range held {
		if _, err := b.add(c); err != nil {
			return nil, err
		}
	}
	b.held = len(b.suite)
	for i, c := range given {
		if c.Hidden != hidden {
			continue
		}
		if err := checkCase(c); err != nil {
			return nil, caseError(i, c, err)
		}
		added, err := b.add(c)
		if added {
			err = admit(c)
		}
		if err != nil {
			return nil, caseError(i, c, err)
		}
	}
	if len(b.suite) > contracts.MaxSuiteCases {
		return nil, tooManyCases(len(b.suite))
	}
	encoded, err := strictjson.Marshal(b.suite)
	if err != nil {
		return nil, err
	}
	return b.suite, contracts.CheckSize("the suite", len(encoded), contracts.MaxSuiteBytes)
}

// Holdout makes a holdout of cases. Each input counts once under the same conditions, so it may have only one check.
func Holdout(given []contracts.Case) ([]contracts.Case, error) {
	if err := CheckSize(given); err != nil {
		return nil, err
	}
	given = slices.Clone(given)
	for i := range given {
		given[i].Hidden = true
	}
	cases, err := Extend(nil, given, true, AnyInput)
	if err != nil {
		return nil, err
	}
	if len(cases) == 0 {
		return nil, contracts.InvalidCases.Errorf("a holdout needs cases")
	}
	firsts := map[digest.Digest]contracts.Case{}
	for i, c := range given {
		if first, seen := firsts[identity(c)]; seen && !sameCheck(first, c) {
			return nil, caseError(
				i, c, contracts.InvalidCases.Errorf("an earlier case has the same input, and another check"),
			)
		}
		firsts[identity(c)] = c
	}
	return slices.DeleteFunc(cases, func(c contracts.Case) bool {
		_, first := firsts[identity(c)]
		delete(firsts, identity(c))
		return !first
	}), nil
}

// Seen marks each case of a holdout whose input and conditions are also those of a visible case.
func Seen(holdout, visible []contracts.Case) []bool {
	inputs := map[digest.Digest]bool{}
	for _, c := range visible {
		inputs[identity(c)] = true
	}
	seen := make([]bool, len(holdout))
	for i, c := range holdout {
		seen[i] = inputs[identity(c)]
	}
	return seen
}

// identity names a case's conditions with its input. It takes that as a JSON value, so that 3 and 3.0 are one.
func identity(c contracts.Case) digest.Digest {
	return digest.Bytes(strictjson.Normal(c.Input)) + digestOf(c.Conditions)
}

// digestOf is for conditions that were decoded, and so can be encoded.
func digestOf(conditions contracts.Conditions) digest.Digest {
	sum, _ := conditions.Digest()
	return sum
}

func checkCase(c contracts.Case) error {
	if err := c.Check(); err != nil {
		return contracts.InvalidCases.Errorf("%v", err)
	}
	err := cmp.Or(strictjson.Check(`"input"`, c.Input), checkBodies(c.HTTP))
	switch {
	case err != nil:
	case c.Expected != nil:
		err = strictjson.Check(`"expected"`, c.Expected)
	case c.Matches != nil:
		_, err = schema.Compile(`"matches"`, c.Matches)
	}
	return err
}

func checkBodies(exchanges []contracts.Exchange) error {
	check := func(side string, position int, body contracts.Body) error {
		if body.JSON == nil {
			return nil
		}
		return strictjson.Check(fmt.Sprintf(`"json" in the %s of exchange %d`, side, position+1), body.JSON)
	}
	for i, e := range exchanges {
		if err := cmp.Or(check("request", i, e.Request.Body), check("response", i, e.Response.Body)); err != nil {
			return err
		}
	}
	return nil
}

// slot is something that only one case may fill: an ID, or one kind of check on one input and its conditions.
type slot struct {
	id                string
	input, conditions digest.Digest
	check             string
}

type suiteBuilder struct {
	suite  []contracts.Case
	places map[slot]int
	held   int
}

func (b *suiteBuilder) add(c contracts.Case) (added bool, err error) {
	slots, err := slotsOf(c)
	if err != nil {
		return false, err
	}
	added = true
	for _, s := range slots {
		place, taken := b.places[s]
		switch {
		case !taken:
		case sameCase(b.suite[place], c):
			added = false
		case place < b.held:
			return false, contracts.CasesChanged.Errorf(
				"it changes a case that the tool holds, which takes ship --replace-cases and the policy_admin capability",
			)
		default:
			return false, contracts.InvalidCases.Errorf("an earlier case has the same ID or input, and another answer")
		}
	}
	if added {
		for _, s := range slots {
			b.places[s] = len(b.suite)
		}
		b.suite = append(b.suite, c)
	}
	return added, nil
}

func slotsOf(c contracts.Case) ([]slot, error) {
	input, err := digest.JSON(c.Input)
	// An input has one answer or one exception. A looser check can stand beside either.
	check := "answer"
	switch {
	case c.Matches != nil:
		check = "matches"
	case c.Succeeds:
		check = "succeeds"
	}
	slots := []slot{{input: input, conditions: digestOf(c.Conditions), check: check}}
	if c.ID != "" {
		slots = append(slots, slot{id: c.ID})
	}
	return slots, err
}

func sameCase(a, b contracts.Case) bool {
	inputA, _ := digest.JSON(a.Input)
	inputB, _ := digest.JSON(b.Input)
	return inputA == inputB && digestOf(a.Conditions) == digestOf(b.Conditions) && sameCheck(a, b)
}

func sameCheck(a, b contracts.Case) bool {
	same := func(a, b []byte) bool { return (a == nil && b == nil) || strictjson.Equal(a, b, 0) }
	return same(a.Expected, b.Expected) && same(a.Matches, b.Matches) && a.Tolerance == b.Tolerance &&
		a.Raises == b.Raises &&
		a.Succeeds == b.Succeeds
}

// caseError names the case at fault, and keeps the refusal's code.
func caseError(index int, c contracts.Case, err error) error {
	name := fmt.Sprintf("case %d", index+1)
	if c.ID != "" {
		name += fmt.Sprintf(" (%.128q)", c.ID)
	}
	return contracts.Wrap(err, name)
}

func tooManyCases(count int) error {
	return contracts.LimitExceeded.Errorf(
		"the suite has %d cases, over the limit of %d", count, contracts.MaxSuiteCases,
	)
}

// HasHidden reports whether any of the cases is hidden.
func HasHidden(cases []contracts.Case) bool {
	return slices.ContainsFunc(cases, func(c contracts.Case) bool { return c.Hidden })
}

// AnyInput admits every case to Extend, where there is no candidate whose schema could judge it.
func AnyInput(contracts.Case) error { return nil }
