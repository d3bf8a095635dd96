package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

// users are by the SHA-256 of their tokens, in hexadecimal. Qilbee never sees a token.
type users map[string]struct {
	Name string `json:"name"`
	Team string `json:"team"`
}

func readUsers(path string) (known users, _ error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &known)
	return known, err
}

// signIn makes each team a tenant.
func (u users) signIn(r *http.Request) (contracts.Principal, error) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	user, ok := u[fmt.Sprintf("%x", sha256.Sum256([]byte(token)))]
	if !ok {
		return contracts.Principal{}, contracts.Unauthenticated.Errorf("please sign in")
	}
	// The prefix keeps a team from naming itself "operator", which is the platform's own tenant.
	return contracts.Principal{Tenant: "team-" + user.Team, Grant: contracts.Grant{
		Subject: user.Name,
		Scopes:  []string{contracts.DefaultScope},
		Capabilities: []contracts.Capability{
			contracts.CanRead, contracts.CanInvoke, contracts.CanDevelop, contracts.CanEvaluate, contracts.CanPublish,
		},
	}}, nil
}
