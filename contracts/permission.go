package contracts

// Permissions are what an administrator has allowed one tool beyond the default profile.
type Permissions struct {
	Hosts   []string `json:"hosts,omitzero"`
	Limits  Limits   `json:"limits,omitzero" doc:"Those above the default profile's."`
	Secrets []string `json:"secrets,omitzero"`
	Calls   []string `json:"calls,omitzero" doc:"Tools with hosts or secrets that it may have as children."`
}

// GrantRequest adds to a tool's permissions, or withdraws some.
type GrantRequest struct {
	Profile  string   `json:"profile,omitzero" doc:"Stands for its hosts and limits."`
	Hosts    []string `json:"hosts,omitzero" doc:"Granting these needs the operator's executor_admin."`
	Secrets  []string `json:"secrets,omitzero"`
	Calls    []string `json:"calls,omitzero"`
	Withdraw bool     `json:"withdraw,omitzero"`
}
