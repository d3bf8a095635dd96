package vault

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/vault/api"
)

// By default, five logins with a wrong secret ID lock a role for 15 minutes, for every server that has it. The
// count is shared, and restarts only after 15 minutes with no failure, so no pace of retries is safe for a
// fleet. A refused secret ID is therefore not sent again. An empty file marks it for restarts and other commands.

var errLockedOut = errors.New("the role seems to be locked, after failed logins by a server with an old secret ID: " +
	"that ends by itself, by default in 15 minutes, or vault read sys/locked-users shows what to unlock")

func (s *Secrets) loginAppRole(ctx context.Context) (*api.Secret, error) {
	how := s.config.Login
	secretID, err := readCredential(how.SecretIDFile)
	if err != nil {
		return nil, err
	}
	marks := s.refusalMarks(secretID)
	for _, mark := range marks {
		if _, err := os.Stat(mark); err == nil {
			return nil, fmt.Errorf(
				"the role ID and the secret ID in %s were refused before, and more attempts would lock "+
					"the role for every server: replace the wrong one, or to try them again, delete %s",
				how.SecretIDFile,
				mark,
			)
		}
	}
	if marks[0] == s.unwrittenMark {
		return nil, fmt.Errorf(
			"the role ID and the secret ID in %s were refused before: replace the wrong one", how.SecretIDFile,
		)
	}

	mount := "auth/" + cmp.Or(how.AppRoleMount, "approle")
	lease, err := s.client.Logical().WriteWithContext(
		ctx, mount+"/login", map[string]any{"role_id": how.RoleID, "secret_id": secretID},
	)
	err = s.failed(err)
	switch {
	case statusOf(err) == http.StatusBadRequest && strings.Contains(err.Error(), "invalid"):
		if !writeAny(marks) {
			s.unwrittenMark = marks[0]
		}
	case statusOf(err) == http.StatusForbidden:
		// A locked role and a wrong mount get the same answer. Vault counts neither this check nor a login
		// during a lockout as a failure.
		if s.lacksAuthMethod(ctx, mount) {
			return nil, fmt.Errorf("%w; check that AppRole is enabled at %s", err, mount)
		}
		return nil, fmt.Errorf("%w; %w", err, errLockedOut)
	}
	return lease, err
}

// refusalMarks are the places for a secret ID's mark. The secret ID's own folder is often read-only.
func (s *Secrets) refusalMarks(secretID string) []string {
	how := s.config.Login
	sum := sha256.Sum256(
		fmt.Appendf(nil, "%q", []string{s.config.Address, s.config.Namespace, how.AppRoleMount, how.RoleID, secretID}),
	)
	name := fmt.Sprintf("qilbee-refused-login-%x", sum[:12])
	return []string{filepath.Join(filepath.Dir(how.SecretIDFile), name), filepath.Join(os.TempDir(), name)}
}

// writeAny makes an empty file at the first of the paths where it can.
func writeAny(paths []string) (written bool) {
	for _, path := range paths {
		if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			return file.Close() == nil
		}
	}
	return false
}
