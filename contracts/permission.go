package contracts

// Permissions are what an administrator has allowed one tool beyond the default profile.
type Permissions struct {
	Hosts   []string `json:"hosts,omitzero"`
	Limits  Limits   `json:"limits,omitzero" doc:"Those above the default profile's."`
	Secrets []string `json:"secrets,omitzero"`
	// Bindings lacks a secret that was granted before there were any, which is raw.
	Bindings map[string]SecretBinding `json:"bindings,omitzero" doc:"By the secret's name. One that is left out is raw."`
	Calls    []string                 `json:"calls,omitzero" doc:"Tools with hosts or secrets that it may have as children."`
}

// GrantRequest adds to a tool's permissions, or withdraws some.
type GrantRequest struct {
	Profile  string                   `json:"profile,omitzero" doc:"Stands for its hosts and limits."`
	Hosts    []string                 `json:"hosts,omitzero" doc:"Granting these needs the operator's executor_admin."`
	Secrets  []string                 `json:"secrets,omitzero"`
	Bindings map[string]SecretBinding `json:"bindings,omitzero" doc:"For some of those secrets. By default, a new one is bound to the tool's only host."`
	Calls    []string                 `json:"calls,omitzero"`
	Withdraw bool                     `json:"withdraw,omitzero"`
}
