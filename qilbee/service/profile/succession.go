package profile

import (
	"context"
	"math"
	"reflect"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/storage"
)

// successions has one row, so that a change can guard against any retirement.
const successions storage.Table[[]retirement] = "profile_succession"

const successionID = "all"

// Succession says what stands for each retired profile.
type Succession struct {
	retired []retirement
	named   []contracts.Profile
}

// Empty reports whether no profile is retired.
func (s Succession) Empty() bool { return len(s.retired) == 0 }

// retirement is a retired profile, and the one that took its place.
type retirement struct {
	From contracts.Profile `json:"from"`
	To   contracts.Profile `json:"to"`
}

// yields reports whether a tenant's push can get a spec from a named profile, by adding hosts or none.
func yields(named contracts.Profile, tenant string, spec contracts.ProfileSpec) bool {
	base, hosts := named.Spec, spec.Hosts
	lacksHost := slices.ContainsFunc(base.Hosts, func(host string) bool { return !slices.Contains(hosts, host) })
	base.Hosts, spec.Hosts = nil, nil
	return usable(named, tenant) && !lacksHost && reflect.DeepEqual(base, spec)
}

// covers reports whether a spec goes with a retired profile: it belongs to the named one that has the most of its hosts.
func (s Succession) covers(r retirement, tenant string, spec contracts.ProfileSpec) bool {
	return yields(r.From, tenant, spec) && !slices.ContainsFunc(s.named, func(other contracts.Profile) bool {
		return len(other.Spec.Hosts) > len(r.From.Spec.Hosts) && yields(other, tenant, spec)
	})
}

// Follow returns what now stands for a tenant's profile: itself, unless it is retired. The hosts stay as they are.
func (s Succession) Follow(tenant string, profile contracts.Profile) (_ contracts.Profile, err error) {
	for left := slices.Clone(s.retired); err == nil; {
		at := slices.IndexFunc(left, func(r retirement) bool { return s.covers(r, tenant, profile.Spec) })
		if at < 0 {
			break
		}
		next := left[at].To
		next.Spec.Hosts = profile.Spec.Hosts
		next.Digest, err = digest.Of(next.Spec)
		profile, left = next, slices.Delete(left, at, at+1)
	}
	return profile, err
}

// Succession reads the retired profiles. tx, unless nil, then holds only while there is no other.
// If their record is damaged, none counts as retired, so that ships go on.
func (s Service) Succession(ctx context.Context, tx *storage.Tx) (Succession, error) {
	row, err := successions.SalvageOne(ctx, s.Gate.Store, everywhere, successionID)
	if tx != nil {
		row.Guard(tx)
	}
	if err != nil || len(row.Value) == 0 {
		return Succession{}, err
	}
	named, err := s.named(ctx)
	return Succession{row.Value, named}, err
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
	alias, err := aliases.Get(ctx, s.Gate.Store, everywhere, contracts.DefaultProfile)
	if err != nil {
		return err
	}
	standard, err := profiles.Get(ctx, s.Gate.Store, everywhere, alias.Value)
	if err != nil {
		return err
	}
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
		if row.Value, err = (Succession{row.Value, named}).with(r); err != nil {
			return err
		}
		if alike(standard.Value, r.From) {
			standard.Value, alias.Value = r.To, r.To.Name
		}
		permit.Audit(tx, r.From.Name, map[string]string{"successor": r.To.Name})
	}
	row.Put(tx)
	if alias.Exists() {
		alias.Put(tx)
	}
	return nil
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
	from, err := s.Find(ctx, replacement.From)
	if err != nil {
		return r, err
	}
	to, err := s.Find(ctx, replacement.To)
	if err != nil {
		return r, err
	}
	excluded := func(tenant string) bool { return !usable(to, tenant) }
	narrower := len(to.Tenants) > 0 && (len(from.Tenants) == 0 || slices.ContainsFunc(from.Tenants, excluded))
	switch {
	case from.Digest == to.Digest:
		return r, contracts.InvalidRequest.Errorf("%s and %s are the same profile", from.Name, to.Name)
	case !slices.Equal(from.Spec.Hosts, to.Spec.Hosts) || narrower:
		return r, contracts.InvalidRequest.Errorf("a move changes no permission, so %s must have the hosts of %s "+
			"and be open to its tenants: make one with qilbee profile create NAME --like %[2]s", to.Name, from.Name)
	}
	return retirement{from, to}, nil
}
