package config

// Vault is where executors' credentials are kept.
type Vault struct {
	Address      string   `toml:"address"`
	CAFile       string   `toml:"ca_file"`
	Namespace    string   `toml:"namespace"`
	Mount        string   `toml:"mount"`
	Prefix       string   `toml:"prefix"`
	TokenFile    string   `toml:"token_file"`
	RoleID       string   `toml:"role_id"`
	SecretIDFile string   `toml:"secret_id_file"`
	AppRoleMount string   `toml:"approle_mount"`
	Hold         Duration `toml:"hold"`

	KubernetesRole      string `toml:"kubernetes_role"`
	KubernetesTokenFile string `toml:"kubernetes_token_file"`
	KubernetesMount     string `toml:"kubernetes_mount"`
}
