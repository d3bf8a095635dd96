// Package profile keeps the profiles that operators create, and says which one stands for a retired one.
package profile

import (
	"context"
	"regexp"
	"slices"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/language"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// profiles is keyed by name, and specs by digest.
	profiles storage.Table[contracts.Profile]     = "profile"
	specs    storage.Table[contracts.ProfileSpec] = "profile_spec"
	// aliases holds the name that contracts.DefaultProfile stands for in each language: see aliasID.
	aliases storage.Table[string] = "profile_alias"
)

// everywhere is the namespace of profiles, which belong to no tenant.
var everywhere contracts.Namespace

// Service keeps the profiles. The methods that take a caller authorise it.
type Service struct{ Gate access.Gate }

// Create records a profile. Its name can never mean another spec.
func (s Service) Create(
	ctx context.Context, caller contracts.Principal, name string, request contracts.ProfileRequest,
) (contracts.Profile, error) {
	permit, err := s.Gate.AsOperator(ctx, caller, "profile.create", contracts.CanExecutorAdmin)
	if err != nil {
		return contracts.Profile{}, err
	}
	wanted, err := build(name, request, caller.Tenant)
	if err != nil {
		return contracts.Profile{}, err
	}
	var row storage.Row[contracts.Profile]
	err = storage.Transact(ctx, s.Gate.Store, func(tx *storage.Tx) (err error) {
		if row, err = profiles.Get(ctx, s.Gate.Store, everywhere, name); err != nil {
			return err
		}
		alias, err := aliases.SalvageOne(ctx, s.Gate.Store, everywhere, aliasID(language.Of(wanted.Spec.Runtime)))
		if err != nil {
			return err
		}
		becomesDefault := request.Default && alias.Value != name
		switch {
		case !row.Exists():
			row.Value, row.Value.CreatedAt = wanted, tx.Now
			row.Put(tx)
		case !alike(row.Value, wanted):
			return contracts.IdempotencyConflict.Errorf(
				"profile %s exists and cannot be changed: choose another name", name,
			)
		case !becomesDefault:
			return nil
		}
		if becomesDefault {
			alias.Value = name
			alias.Put(tx)
		}
		detail := map[string]string{"digest": string(wanted.Digest), "default": strconv.FormatBool(becomesDefault)}
		permit.Audit(tx, name, detail)
		return s.StageSpec(ctx, tx, row.Value)
	})
	return row.Value, err
}

func build(name string, request contracts.ProfileRequest, creator string) (p contracts.Profile, err error) {
	p = contracts.Profile{Name: name, Spec: request.Spec.WithDefaults()}
	if err := contracts.CheckName("profile", name); err != nil {
		return p, err
	}
	if p.Spec.Hosts, err = contracts.CleanHosts(p.Spec.Hosts); err != nil {
		return p, err
	}
	if p.Tenants, err = audience(request, creator); err != nil {
		return p, err
	}
	if err := p.Spec.Check(); err != nil {
		return p, err
	}
	if name == contracts.DefaultProfile {
		const taken = "%q stands for whichever profile is the default: choose another name"
		return p, contracts.InvalidRequest.Errorf(taken, name)
	}
	p.Digest, err = digest.Of(p.Spec)
	return p, err
}

var digestSuffix = regexp.MustCompile(`-[0-9a-f]{12}$`)

// Copy creates, for the host, a profile like another on a runtime. It is named by its digest, so a repeat finds it.
func (s Service) Copy(
	ctx context.Context, like contracts.Profile, runtime contracts.Runtime, asDefault bool,
) (contracts.Profile, error) {
	const longestStem = 51
	like.Spec.Runtime = runtime
	sum, err := digest.Of(like.Spec)
	if err != nil {
		return like, err
	}
	stem := digestSuffix.ReplaceAllString(like.Name, "")
	name := stem[:min(len(stem), longestStem)] + "-" + sum.Short()
	request := contracts.ProfileRequest{Spec: like.Spec, Tenants: like.Tenants, Default: asDefault}
	return s.Create(ctx, access.Operator("host"), name, request)
}

// audience is who may use a new profile, or nil for all. The hosts that an
// operator opens for one tenant must not be another's for the taking.
func audience(request contracts.ProfileRequest, creator string) ([]string, error) {
	tenants := contracts.Union(request.Tenants)
	if len(tenants) == 0 && len(request.Spec.Hosts) > 0 {
		tenants = []string{creator}
	}
	if request.Default && len(tenants) > 0 {
		return nil, contracts.InvalidRequest.Errorf("the default profile is for every tenant, and has no hosts")
	}
	for _, tenant := range tenants {
		if err := contracts.CheckTenant(tenant); err != nil {
			return nil, err
		}
	}
	return tenants, nil
}

func usable(profile contracts.Profile, tenant string) bool {
	return len(profile.Tenants) == 0 || slices.Contains(profile.Tenants, tenant)
}

// StageSpec makes a profile's spec loadable by its digest, whether or not it has a name.
func (s Service) StageSpec(ctx context.Context, tx *storage.Tx, profile contracts.Profile) error {
	return specs.Keep(ctx, s.Gate.Store, tx, everywhere, profile.Digest.Hex(), profile.Spec)
}

// List lists the profiles that the caller's tenant may use, and for the operator, all.
func (s Service) List(
	ctx context.Context, caller contracts.Principal, page contracts.PageRequest,
) (listed contracts.Page[contracts.Profile], err error) {
	permit := access.Permit{In: contracts.Namespace{Tenant: caller.Tenant}, Caller: caller, Action: "profile.list"}
	err = s.Gate.Require(ctx, permit, contracts.CanRead, contracts.CanDevelop, contracts.CanExecutorAdmin)
	if err != nil {
		return listed, err
	}
	if listed, err = profiles.Page(ctx, s.Gate.Store, storage.Query{}, page); err != nil {
		return listed, err
	}
	defaults, err := aliases.Salvage(ctx, s.Gate.Store, storage.Query{Limit: len(language.All())})
	if err != nil {
		return listed, err
	}
	retired, err := s.Succession(ctx, nil, "")
	if err != nil {
		return listed, err
	}
	listed.Items = slices.DeleteFunc(listed.Items, func(p contracts.Profile) bool {
		return !caller.Operator && !usable(p, caller.Tenant)
	})
	for i, profile := range listed.Items {
		user := caller.Tenant
		if !usable(profile, user) {
			user = someUser(profile)
		}
		successor, err := retired.Follow(user, profile)
		if err != nil {
			return listed, err
		}
		if successor.Digest != profile.Digest {
			listed.Items[i].Successor = successor.Name
		}
		if !caller.Operator {
			listed.Items[i].Tenants = nil
		}
		listed.Items[i].Default = slices.ContainsFunc(defaults, func(alias storage.Salvaged[string]) bool {
			return alias.Value == profile.Name
		})
	}
	return listed, nil
}

// Spec loads the profile that an artifact names.
func (s Service) Spec(ctx context.Context, sum digest.Digest) (contracts.ProfileSpec, error) {
	return specs.Load(ctx, s.Gate.Store, everywhere, sum.Hex(), sum)
}
