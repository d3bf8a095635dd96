package artifact

import "github.com/qilbee-tools/platform/contracts"

// Restate is the push that gives an artifact's files, options and given signature again, and inherits nothing.
func Restate(a contracts.Artifact, options contracts.PushOptions) contracts.PushRequest {
	push := InheritSignature(contracts.PushRequest{
		Source: a.Source, File: a.File, Modules: a.Modules, Files: a.Files, NoInherit: true,
		Function: options.Function, Profile: options.Profile,
		Hosts: options.Hosts, Packages: options.Packages, Secrets: options.Secrets,
	}, a)
	push.Lineage = contracts.Lineage{}
	return push
}
