package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// profiles is keyed by name, and specs by digest.
	profiles storage.Table[contracts.Profile]     = "profile"
	specs    storage.Table[contracts.ProfileSpec] = "profile_spec"
	// aliases holds the name that contracts.DefaultProfile stands for.
	aliases storage.Table[string] = "profile_alias"
)

// CreateProfile records a profile. Its name can never mean another spec.
func (f *Fleet) CreateProfile(
	ctx context.Context, caller contracts.Principal, name string, request contracts.ProfileRequest,
) (contracts.Profile, error) {
	spec := request.Spec.WithDefaults()
	permit, errPermit := f.gate.AsOperator(ctx, caller, "profile.create", contracts.CanExecutorAdmin)
	var errHosts error
	spec.Hosts, errHosts = contracts.CleanHosts(spec.Hosts)
	tenants, errTenants := audience(request, caller.Tenant)
	sum, errDigest := digest.Of(spec)
	if err := cmp.Or(
		errPermit, contracts.CheckName("profile", name), errHosts, errTenants, spec.Check(), errDigest,
	); err != nil {
		return contracts.Profile{}, err
	}
	if name == contracts.DefaultProfile {
		return contracts.Profile{}, contracts.InvalidRequest.Errorf(
			"%q stands for whichever profile is the default: choose another name", name,
		)
	}

	var row storage.Row[contracts.Profile]
	err := storage.Transact(ctx, f.store, func(tx *storage.Tx) (err error) {
		row, err = profiles.Get(ctx, f.store, everywhere, name)
		alias, errAlias := aliases.SalvageOne(ctx, f.store, everywhere, contracts.DefaultProfile)
		if err := cmp.Or(err, errAlias); err != nil {
			return err
		}
		becomesDefault := request.Default && alias.Value != name
		switch {
		case !row.Exists():
			row.Value = contracts.Profile{Name: name, Digest: sum, Spec: spec, Tenants: tenants, CreatedAt: tx.Now}
			row.Put(tx)
		case row.Value.Digest != sum || !slices.Equal(row.Value.Tenants, tenants):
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
		permit.Audit(tx, name, map[string]string{"digest": string(sum), "default": strconv.FormatBool(becomesDefault)})
		return f.StageSpec(ctx, tx, row.Value)
	})
	return row.Value, err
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
func (f *Fleet) StageSpec(ctx context.Context, tx *storage.Tx, profile contracts.Profile) error {
	return specs.Keep(ctx, f.store, tx, everywhere, profile.Digest.Hex(), profile.Spec)
}

// Profiles lists the profiles that the caller's tenant may use, and for the operator, all.
func (f *Fleet) Profiles(
	ctx context.Context, caller contracts.Principal, page contracts.PageRequest,
) (contracts.Page[contracts.Profile], error) {
	permit := access.Permit{In: contracts.Namespace{Tenant: caller.Tenant}, Caller: caller, Action: "profile.list"}
	if err := f.gate.Require(
		ctx, permit, contracts.CanRead, contracts.CanDevelop, contracts.CanExecutorAdmin,
	); err != nil {
		return contracts.Page[contracts.Profile]{}, err
	}
	listed, err := profiles.Page(ctx, f.store, storage.Query{}, page)
	alias, errAlias := aliases.SalvageOne(ctx, f.store, everywhere, contracts.DefaultProfile)
	retired, errRetired := f.Succession(ctx, nil)
	listed.Items = slices.DeleteFunc(
		listed.Items, func(p contracts.Profile) bool { return !caller.Operator && !usable(p, caller.Tenant) },
	)
	for i, profile := range listed.Items {
		user := caller.Tenant
		if !usable(profile, user) {
			user = someUser(profile)
		}
		successor, errSuccessor := retired.Follow(user, profile)
		if err = cmp.Or(err, errSuccessor); successor.Digest != profile.Digest {
			listed.Items[i].Successor = successor.Name
		}
		if !caller.Operator {
			listed.Items[i].Tenants = nil
		}
		listed.Items[i].Default = profile.Name == alias.Value
	}
	return listed, cmp.Or(err, errAlias, errRetired)
}

// Profile finds a profile by name. An empty name means the default.
func (f *Fleet) Profile(ctx context.Context, name string) (contracts.Profile, error) {
	if name == "" || name == contracts.DefaultProfile {
		alias, err := aliases.Get(ctx, f.store, everywhere, contracts.DefaultProfile)
		if err != nil || !alias.Exists() {
			return contracts.Profile{}, cmp.Or(
				err,
				contracts.NotFound.Errorf(
					"there is no default profile: name a profile, or have an operator create one",
				),
			)
		}
		name = alias.Value
	}
	if err := contracts.CheckName("profile", name); err != nil {
		return contracts.Profile{}, err
	}
	row, err := profiles.Find(ctx, f.store, everywhere, name)
	if err != nil {
		return row.Value, err
	}
	return row.Value, storage.Verify(row.Key, row.Value.Spec, row.Value.Digest)
}

// Choose finds a profile for a tenant, or its successor if it is retired. It also returns the UsualLimits.
func (f *Fleet) Choose(
	ctx context.Context, tenant, name string,
) (profile contracts.Profile, usual contracts.Limits, err error) {
	usual, errUsual := f.UsualLimits(ctx)
	retired, errRetired := f.Succession(ctx, nil)
	profile, err = f.Profile(ctx, name)
	if err := cmp.Or(errUsual, errRetired, err); err != nil {
		return profile, usual, err
	}
	if !usable(profile, tenant) {
		return contracts.Profile{}, usual, contracts.NotFound.Errorf("there is no profile %q", name)
	}
	profile, err = retired.Follow(tenant, profile)
	return profile, usual, err
}

// UsualLimits are those that need no grant.
func (f *Fleet) UsualLimits(ctx context.Context) (contracts.Limits, error) {
	standard, err := f.Profile(ctx, contracts.DefaultProfile)
	if errors.Is(err, contracts.NotFound) {
		err = nil
	}
	return standard.Spec.WithDefaults().Limits, err
}

// Spec loads the profile that an artifact names.
func (f *Fleet) Spec(ctx context.Context, sum digest.Digest) (contracts.ProfileSpec, error) {
	return specs.Load(ctx, f.store, everywhere, sum.Hex(), sum)
}
