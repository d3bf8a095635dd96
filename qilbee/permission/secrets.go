package permission

import "github.com/qilbee-tools/platform/contracts"

// BindingOf says how a revision gets one of its secrets: raw, or else through a placeholder (E7).
func BindingOf(granted contracts.Permissions, revision contracts.Manifest, secret string) contracts.SecretBinding {
	binding, isBound := granted.Bindings[secret]
	if !isBound || (len(binding.Hosts) == 0 && len(revision.Hosts) == 0) {
		return contracts.SecretBinding{Raw: true}
	}
	return binding
}
