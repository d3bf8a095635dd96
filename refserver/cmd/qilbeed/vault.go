package main

import (
	"context"

	"github.com/qilbee-tools/platform/refserver/config"
	"github.com/qilbee-tools/platform/storage/vault"
)

func openVault(ctx context.Context, settings config.Vault) (*vault.Secrets, error) {
	roots, err := config.Roots(settings.CAFile)
	if err != nil {
		return nil, err
	}
	return vault.Open(ctx, vault.Config{
		Address:   settings.Address,
		Namespace: settings.Namespace,
		Roots:     roots,
		Mount:     settings.Mount,
		Prefix:    settings.Prefix,
		Login: vault.Login{
			TokenFile:    settings.TokenFile,
			RoleID:       settings.RoleID,
			SecretIDFile: settings.SecretIDFile,
			AppRoleMount: settings.AppRoleMount,

			KubernetesRole:      settings.KubernetesRole,
			KubernetesTokenFile: settings.KubernetesTokenFile,
			KubernetesMount:     settings.KubernetesMount,
		},
	})
}
