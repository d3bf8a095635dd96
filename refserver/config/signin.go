package config

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/signin"
	"github.com/qilbee-tools/platform/storage/secretfile"
)

// SignIn is the team's identity provider. With none of it set, only keys work.
type SignIn struct {
	Issuer           string   `toml:"issuer"`
	CAFile           string   `toml:"ca_file"`
	PublicURL        string   `toml:"public_url"`
	Audience         string   `toml:"audience"`
	APIScopes        []string `toml:"api_scopes"`
	ClientID         string   `toml:"client_id"`
	ClientSecret     string   `toml:"client_secret"`
	ClientSecretFile string   `toml:"client_secret_file"`
	ConsoleScopes    []string `toml:"console_scopes"`
	SessionLife      Duration `toml:"session_life"`
	Rules            []Rule   `toml:"rules"`
}

// Rule maps claims to authority.
type Rule struct {
	Claims       map[string]any         `toml:"claims"`
	Tenant       string                 `toml:"tenant"`
	Scopes       []string               `toml:"scopes"`
	Capabilities []contracts.Capability `toml:"capabilities"`
}

// LoadSignIn reads a file that has only [sign_in], for qilbeed dev. Its public_url defaults to the one given.
func LoadSignIn(path, publicURL string) (*signin.Config, error) {
	var file struct {
		SignIn SignIn `toml:"sign_in"`
	}
	err := decodeFile(path, &file)
	if err == nil && file.SignIn.ClientSecret != "" {
		_, err = secretfile.Read(path)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	file.SignIn.PublicURL = cmp.Or(file.SignIn.PublicURL, publicURL)
	return file.SignIn.Provider()
}

// Provider reads the files that the settings name, and checks the whole. It is nil if nothing is set.
func (s SignIn) Provider() (*signin.Config, error) {
	if reflect.ValueOf(s).IsZero() {
		return nil, nil //nolint:nilnil // no provider
	}
	c, err := s.convert()
	if err == nil {
		err = c.Check()
	}
	if err != nil {
		return nil, fmt.Errorf("sign_in: %w", err)
	}
	return &c, nil
}

func (s SignIn) convert() (c signin.Config, err error) {
	c = signin.Config{
		Issuer: s.Issuer, PublicURL: s.PublicURL, Audience: s.Audience, APIScopes: s.APIScopes, ClientID: s.ClientID,
		ClientSecret: s.ClientSecret, ConsoleScopes: s.ConsoleScopes, SessionLife: s.SessionLife.Duration,
	}
	for i, rule := range s.Rules {
		claims := map[string]string{}
		if err := flatten(claims, "", rule.Claims); err != nil {
			return c, fmt.Errorf("rule %d: %w", i+1, err)
		}
		c.Rules = append(
			c.Rules,
			signin.Rule{Claims: claims, Tenant: rule.Tenant, Scopes: rule.Scopes, Capabilities: rule.Capabilities},
		)
	}
	if s.ClientSecretFile != "" {
		if c.ClientSecret, err = valueOrFile("client_secret", s.ClientSecret, s.ClientSecretFile); err != nil {
			return c, err
		}
	}
	c.Roots, err = Roots(s.CAFile)
	return c, err
}

// flatten joins the names of nested tables with dots, since TOML reads an unquoted a.b as one.
func flatten(into map[string]string, prefix string, table map[string]any) error {
	for name, value := range table {
		name = prefix + name
		_, repeated := into[name]
		switch nested, isTable := value.(map[string]any); {
		case repeated:
			return fmt.Errorf("the claim %q is given twice", name)
		case isTable && len(nested) > 0:
			if err := flatten(into, name+".", nested); err != nil {
				return err
			}
		case reflect.TypeOf(value).Kind() == reflect.String, reflect.TypeOf(value).Kind() == reflect.Bool:
			into[name] = fmt.Sprint(value)
		default:
			return fmt.Errorf("the claim %q must be one string, true or false: write a rule for each value", name)
		}
	}
	return nil
}
