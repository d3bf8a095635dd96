package profile

import (
	"cmp"
	"context"
	"math"
	"reflect"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/language"
	"github.com/qilbee-tools/platform/storage"
)

// successions has one row, so that a change can guard against any retirement.
const successions storage.Table[[]retirement] = "profile_succession"

const successionID = "all"

// Succession says what stands for each retired profile and, for one tenant, for each that lacks its isolation.
type Succession struct {
	retired []retirement
	named   []contracts.Profile
	// isolation is the one that the tenant must use, if any.
	isolation string
}

// Empty reports whether each profile stands for itself.
func (s Succession) Empty() bool { return len(s.retired) == 0 && s.isolation == "" }

// retirement is a retired profile, and the one that took its place.
type retirement struct {
	From contracts.Profile `json:"from"`
	To   contracts.Profile `json:"to"`
}

// yields reports whether a tenant's push can get a spec from a named profile, by adding hosts,
// an isolation that is required of the tenant, or nothing.
func yields(named contracts.Profile, tenant string, spec contracts.ProfileSpec) bool {
	base, hosts := named.Spec, spec.Hosts
	lacksHost := slices.ContainsFunc(base.Hosts, func(host string) bool { return !slices.Contains(hosts, host) })
	base.Hosts, spec.Hosts = nil, nil
	base.Runtime.Isolation = cmp.Or(base.Runtime.Isolation, spec.Runtime.Isolation)
	return usable(named, tenant) && !lacksHost && reflect.DeepEqual(base, spec)
}

// statesMore compares two profiles that yield the same spec: first by isolation, and then by hosts.
func statesMore(a, b contracts.Profile) bool {
	isolation := cmp.Compare(a.Spec.Runtime.Isolation, b.Spec.Runtime.Isolation)
	return cmp.Or(isolation, cmp.Compare(len(a.Spec.Hosts), len(b.Spec.Hosts))) > 0
}

// covers reports whether a spec goes with a retired profile: it belongs to the named one that states the most of it.
func (s Succession) covers(r retirement, tenant string, spec contracts.ProfileSpec) bool {
	return yields(r.From, tenant, spec) && !slices.ContainsFunc(s.named, func(other contracts.Profile) bool {
		return statesMore(other, r.From) && yields(other, tenant, spec)
	})
}

// Follow returns what now stands for a tenant's profile: itself, unless it is retired or lacks the isolation
// that is required of the tenant. The hosts stay as they are, and so does an isolation that was added.
func (s Succession) Follow(tenant string, profile contracts.Profile) (_ contracts.Profile, err error) {
	for left := slices.Clone(s.retired); err == nil; {
		at := slices.IndexFunc(left, func(r retirement) bool { return s.covers(r, tenant, profile.Spec) })
		if at < 0 {
			break
		}
		next := left[at].To
		next.Spec.Hosts = profile.Spec.Hosts
		if has := profile.Spec.Runtime.Isolation; has != left[at].From.Spec.Runtime.Isolation {
			next.Spec.Runtime.Isolation = has
		}
		next.Digest, err = digest.Of(next.Spec)
		profile, left = next, slices.Delete(left, at, at+1)
	}
	if err == nil && s.isolation != "" {
		profile.Spec.Runtime.Isolation = s.isolation
		profile.Digest, err = digest.Of(profile.Spec)
	}
	return profile, err
}

// Succession reads the retired profiles, and the isolation that is required of a tenant, which may be empty.
// tx, unless nil, then holds only while no other profile is retired.
// If their record is damaged, none counts as retired, so that ships go on.
func (s Service) Succession(ctx context.Context, tx *storage.Tx, tenant string) (Succession, error) {
	isolation, err := s.Gate.RequiredIsolation(ctx, tenant)
	if err != nil {
		return Succession{}, err
	}
	row, err := successions.SalvageOne(ctx, s.Gate.Store, everywhere, successionID)
	if tx != nil {
		row.Guard(tx)
	}
	if err != nil || len(row.Value) == 0 {
		return Succession{isolation: isolation}, err
	}
	named, err := s.named(ctx)
	return Succession{row.Value, named, isolation}, err
}

// named reads every profile. A damaged one is empty, and so yields nothing.
func (s Service) named(ctx context.Context) (all []contracts.Profile, err error) {
	rows, err := profiles.Salvage(ctx, s.Gate.Store, storage.Query{Limit: math.MaxInt32})
	for _, row := range rows {
		all = append(all, row.Value)
	}
	return all, err
}

// StageReplacements retires profiles, for a service that has authorised its caller. That may refuse a successor by check.
func (s Service) StageReplacements(
	ctx context.Context, tx *storage.Tx, permit access.Permit,
	replacements []contracts.Replacement, check func(successor contracts.Profile) error,
) error {
	if len(replacements) == 0 {
		return nil
	}
	row, err := successions.SalvageOne(ctx, s.Gate.Store, everywhere, successionID)
	if err != nil {
		return err
	}
	var made []retirement
	named, err := s.named(ctx)
	if err != nil {
		return err
	}
	for _, replacement := range replacements {
		r, err := s.findRetirement(ctx, replacement)
		if err != nil {
			return err
		}
		if err := check(r.To); err != nil {
			return err
		}
		if row.Value, err = (Succession{retired: row.Value, named: named}).with(r); err != nil {
			return err
		}
		made = append(made, r)
		permit.Audit(tx, r.From.Name, map[string]string{"successor": r.To.Name})
	}
	row.Put(tx)
	for _, l := range language.All() {
		if err := s.stageDefault(ctx, tx, l, made); err != nil {
			return err
		}
	}
	return nil
}

// stageDefault has a language's default follow its retirements.
func (s Service) stageDefault(ctx context.Context, tx *storage.Tx, l language.Language, made []retirement) error {
	alias, err := aliases.Get(ctx, s.Gate.Store, everywhere, aliasID(l))
	if err != nil || !alias.Exists() {
		return err
	}
	standard, err := profiles.Get(ctx, s.Gate.Store, everywhere, alias.Value)
	for _, r := range made {
		if alike(standard.Value, r.From) {
			standard.Value, alias.Value = r.To, r.To.Name
		}
	}
	alias.Put(tx)
	return err
}

// with adds a retirement. One that goes back the way that tools came brings their old profile back into use.
func (s Succession) with(r retirement) ([]retirement, error) {
	s.retired = slices.DeleteFunc(s.retired, func(earlier retirement) bool { return alike(earlier.From, r.From) })
	end, err := s.Follow(someUser(r.From), r.To)
	if end.Digest == r.From.Digest {
		s.retired = slices.DeleteFunc(s.retired, func(earlier retirement) bool { return alike(earlier.From, r.To) })
	}
	return append(s.retired, r), err
}

// someUser is a tenant that may use a profile.
func someUser(profile contracts.Profile) string {
	if len(profile.Tenants) == 0 {
		return access.OperatorTenant
	}
	return profile.Tenants[0]
}

func alike(a, b contracts.Profile) bool {
	return a.Digest == b.Digest && slices.Equal(a.Tenants, b.Tenants)
}

func (s Service) findRetirement(ctx context.Context, replacement contracts.Replacement) (r retirement, err error) {
	if replacement.From == "" || replacement.To == "" {
		return r, contracts.InvalidRequest.Errorf("name the profile to move from, and the one to move to")
	}
	from, err := s.findBeside(ctx, replacement.From, replacement.To)
	if err != nil {
		return r, err
	}
	to, err := s.findBeside(ctx, replacement.To, replacement.From)
	if err != nil {
		return r, err
	}
	excluded := func(tenant string) bool { return !usable(to, tenant) }
	narrower := len(to.Tenants) > 0 && (len(from.Tenants) == 0 || slices.ContainsFunc(from.Tenants, excluded))
	switch {
	case from.Digest == to.Digest:
		return r, contracts.InvalidRequest.Errorf("%s and %s are the same profile", from.Name, to.Name)
	case language.Of(from.Spec.Runtime).ID != language.Of(to.Spec.Runtime).ID:
		return r, contracts.InvalidRequest.Errorf("%s and %s are for different languages", from.Name, to.Name)
	case !slices.Equal(from.Spec.Hosts, to.Spec.Hosts) || narrower:
		return r, contracts.InvalidRequest.Errorf("a move changes no permission, so %s must have the hosts of %s "+
			"and be open to its tenants: make one with qilbee profile create NAME --like %[2]s", to.Name, from.Name)
	}
	return retirement{from, to}, nil
}
