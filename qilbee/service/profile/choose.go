package profile

import (
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/language"
	"github.com/qilbee-tools/platform/storage"
)

// aliasID is where a language's default is kept.
func aliasID(l language.Language) string {
	if l.ID == language.Default().ID {
		return contracts.DefaultProfile
	}
	return contracts.DefaultProfile + "." + l.ID
}

// Default finds the profile of a language's pushes that name none.
func (s Service) Default(ctx context.Context, l language.Language) (contracts.Profile, error) {
	alias, err := aliases.Get(ctx, s.Gate.Store, everywhere, aliasID(l))
	if err == nil && !alias.Exists() {
		err = noDefault(l)
	}
	if err != nil {
		return contracts.Profile{}, err
	}
	return s.Find(ctx, alias.Value)
}

func noDefault(l language.Language) error {
	if l.ID == language.Default().ID {
		return contracts.NotFound.Errorf("there is no default profile: name a profile, or have an operator create one")
	}
	return contracts.NotFound.Errorf(
		"there is no default profile for Node.js. Install Node.js 20.19, or 22.12 or later, on an executor's machine, "+
			"and restart the executor without --node none: for qilbeed dev, that is all. In a deployment, an "+
			"operator then registers the executor again, and runs: qilbee profile create NAME --language %s --default",
		l.ID,
	)
}

// Find finds a profile by name. An empty name means the default language's default.
func (s Service) Find(ctx context.Context, name string) (contracts.Profile, error) {
	if isDefault(name) {
		return s.Default(ctx, language.Default())
	}
	if err := contracts.CheckName("profile", name); err != nil {
		return contracts.Profile{}, err
	}
	row, err := profiles.Find(ctx, s.Gate.Store, everywhere, name)
	if err != nil {
		return row.Value, err
	}
	return row.Value, storage.Verify(row.Key, row.Value.Spec, row.Value.Digest)
}

// findBeside is Find, where the default is that of another profile's language.
func (s Service) findBeside(ctx context.Context, name, other string) (contracts.Profile, error) {
	if !isDefault(name) {
		return s.Find(ctx, name)
	}
	beside, err := s.Find(ctx, other)
	if err != nil {
		return contracts.Profile{}, err
	}
	return s.Default(ctx, language.Of(beside.Spec.Runtime))
}

func isDefault(name string) bool { return name == "" || name == contracts.DefaultProfile }

// Choose finds a profile for a tenant, or what stands for it: see Succession.Follow. With no name, it is
// the language's default. It also returns the UsualLimits of the profile's language.
func (s Service) Choose(
	ctx context.Context, tenant, name string, l language.Language,
) (profile contracts.Profile, usual contracts.Limits, err error) {
	retired, err := s.Succession(ctx, nil, tenant)
	if err != nil {
		return profile, usual, err
	}
	if isDefault(name) {
		profile, err = s.Default(ctx, l)
	} else {
		profile, err = s.Find(ctx, name)
	}
	if err == nil && !usable(profile, tenant) {
		profile, err = contracts.Profile{}, contracts.NotFound.Errorf("there is no profile %q", name)
	}
	if err == nil {
		l = language.Of(profile.Spec.Runtime)
	}
	// A push that inherits its profile needs the limits even if there is no default.
	usual, errUsual := s.UsualLimits(ctx, l)
	if errUsual != nil {
		return profile, usual, errUsual
	}
	if err != nil {
		return profile, usual, err
	}
	profile, err = retired.Follow(tenant, profile)
	return profile, usual, err
}

// CheckLanguage refuses a profile that cannot run a source's file.
func CheckLanguage(profile contracts.Profile, file string) error {
	if runs, l := language.Of(profile.Spec.Runtime), language.ForFile(file); runs.ID != l.ID {
		return contracts.InvalidRequest.Errorf("the profile %s runs %s, and by its file's name the source is %s: "+
			"name a profile that was created with --language %s", profile.Name, profile.Spec.Runtime.Name, l.Name, l.ID)
	}
	return nil
}

// Nearest finds the named profile from which a tenant's push can get a spec by adding the least.
// It is the zero value if there is none.
func (s Service) Nearest(ctx context.Context, tenant string, spec contracts.ProfileSpec) (contracts.Profile, error) {
	all, err := s.named(ctx)
	var best contracts.Profile
	for _, profile := range all {
		if yields(profile, tenant, spec) && (best.Name == "" || statesMore(profile, best)) {
			best = profile
		}
	}
	return best, err
}

// UsualLimits are those that need no grant in a language.
func (s Service) UsualLimits(ctx context.Context, l language.Language) (contracts.Limits, error) {
	standard, err := s.Default(ctx, l)
	if errors.Is(err, contracts.NotFound) {
		err = nil
	}
	return standard.Spec.WithDefaults().Limits, err
}
