package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/qilbee-tools/platform/contracts"
)

// secretFlagNames are those of the flags that name a secret.
var secretFlagNames = []string{"secret", "raw-secret", "secret-header", "secret-parameter"}

// secretFlags fills in a request's secrets and their bindings.
type secretFlags struct {
	secrets  *[]string
	bindings *map[string]contracts.SecretBinding
}

func (s secretFlags) register(flags *pflag.FlagSet) {
	flags.Func("secret", "a secret that the proxy sends for the tool, as `NAME[@HOST]`; "+
		"the default is its only host (repeatable)", func(value string) error {
		name, host, hasHost := strings.Cut(value, "@")
		if !hasHost {
			s.add(name)
			return nil
		}
		s.bind(name, func(b *contracts.SecretBinding) { b.Hosts = append(b.Hosts, host) })
		return nil
	})
	flags.Func("raw-secret", "the `name` of a secret whose value the tool itself gets, "+
		"for signing or a database (repeatable)", func(name string) error {
		s.bind(name, func(b *contracts.SecretBinding) { b.Raw = true })
		return nil
	})
	flags.Func("secret-header", "let a secret go in one more header, as `NAME=HEADER` (repeatable)",
		s.place(func(b *contracts.SecretBinding) *[]string { return &b.Headers }))
	flags.Func("secret-parameter", "let a secret go in a parameter of the query, as `NAME=PARAMETER` (repeatable)",
		s.place(func(b *contracts.SecretBinding) *[]string { return &b.Parameters }))
}

func (s secretFlags) add(name string) {
	if !slices.Contains(*s.secrets, name) {
		*s.secrets = append(*s.secrets, name)
	}
}

func (s secretFlags) bind(name string, change func(*contracts.SecretBinding)) {
	s.add(name)
	if *s.bindings == nil {
		*s.bindings = map[string]contracts.SecretBinding{}
	}
	binding := (*s.bindings)[name]
	change(&binding)
	(*s.bindings)[name] = binding
}

func (s secretFlags) place(list func(*contracts.SecretBinding) *[]string) func(string) error {
	return func(value string) error {
		name, place, hasPlace := strings.Cut(value, "=")
		if !hasPlace {
			return errors.New("give the secret's name, then =, then where it goes")
		}
		s.bind(name, func(b *contracts.SecretBinding) { *list(b) = append(*list(b), place) })
		return nil
	}
}

// describeSecrets says how the tool gets each of its secrets.
func describeSecrets(granted contracts.Permissions) (described []string) {
	for _, secret := range granted.Secrets {
		switch binding := granted.Bindings[secret]; {
		case len(binding.Hosts) > 0:
			places := slices.Clone(binding.Headers)
			for _, parameter := range binding.Parameters {
				places = append(places, "?"+parameter)
			}
			secret += " (sent to " + strings.Join(binding.Hosts, " and ")
			if len(places) > 0 {
				secret += ", also in " + strings.Join(places, " and ")
			}
			secret += ")"
		case len(granted.Hosts) > 0:
			secret += " (raw)"
		}
		described = append(described, secret)
	}
	return described
}
