// Package kubernetes verifies the tokens of pods, by asking the API server for a TokenReview.
package kubernetes

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

const (
	// maxLifetime is that of a projected token whose volume sets none.
	maxLifetime   = time.Hour
	maxTokenBytes = 16 << 10
	maxReplyBytes = 1 << 20
	reviewTimeout = 15 * time.Second
	reviewPath    = "/apis/authentication.k8s.io/v1/tokenreviews"
	podNameKey    = "authentication.kubernetes.io/pod-name"
)

// Verifier accepts the short-lived tokens, for one audience, of the pods of one service account.
// It implements refserver.JoinVerifier.
type Verifier struct {
	// ServiceAccount is NAMESPACE:NAME.
	ServiceAccount string
	Audience       string
	// APIServer is a URL, and Transport the way to it.
	APIServer string
	Transport http.RoundTripper
	// TokenFile has this server's own token, whose account may create tokenreviews. It is read for each review.
	TokenFile string
}

type reviewStatus struct {
	Authenticated bool     `json:"authenticated"`
	Audiences     []string `json:"audiences"`
	User          struct {
		Username string              `json:"username"`
		Extra    map[string][]string `json:"extra"`
	} `json:"user"`
}

// Verify returns the name of the pod to which a token is bound.
func (v Verifier) Verify(ctx context.Context, token string) (pod string, err error) {
	// The claims are not trusted until the review, but they can refuse a token without one.
	if err := checkLifetime(token); err != nil {
		return "", err
	}
	status, err := v.review(ctx, token)
	pods := status.User.Extra[podNameKey]
	switch {
	case err != nil:
		return "", fmt.Errorf("ask Kubernetes for a TokenReview: %w", err)
	case !status.Authenticated:
		return "", refusal("is not valid: it has expired, its pod is gone, or it is for another audience or cluster")
	case !slices.Contains(status.Audiences, v.Audience):
		return "", refusal("is not for the audience in executors.join")
	case status.User.Username != "system:serviceaccount:"+v.ServiceAccount:
		return "", refusal("is not of the service account in executors.join")
	case len(pods) != 1:
		return "", refusal("is not bound to a pod: use a projected serviceAccountToken volume")
	}
	return pods[0], nil
}

// Check finds whether this server can ask for a review.
func (v Verifier) Check(ctx context.Context) error {
	_, err := v.review(ctx, "none")
	return err
}

func refusal(why string) error { return contracts.Unauthenticated.Errorf("the token %s", why) }

func checkLifetime(token string) error {
	if len(token) > maxTokenBytes || strings.Count(token, ".") != 2 {
		return refusal("is not a Kubernetes service account's")
	}
	var claims struct {
		IssuedAt uint64 `json:"iat"`
		Expiry   uint64 `json:"exp"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return refusal("is not a Kubernetes service account's")
	}
	if claims.Expiry <= claims.IssuedAt || claims.Expiry-claims.IssuedAt > uint64(maxLifetime.Seconds()) {
		return refusal(fmt.Sprintf("is long-lived: set its expirationSeconds to at most %.0f", maxLifetime.Seconds()))
	}
	return nil
}

func (v Verifier) review(ctx context.Context, token string) (reviewStatus, error) {
	own, err := os.ReadFile(v.TokenFile)
	if err != nil {
		return reviewStatus{}, err
	}
	body, err := json.Marshal(map[string]any{
		"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview",
		"spec": map[string]any{"token": token, "audiences": []string{v.Audience}},
	})
	if err != nil {
		return reviewStatus{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	address := strings.TrimSuffix(v.APIServer, "/") + reviewPath
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return reviewStatus{}, err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(own)))
	request.Header.Set("Content-Type", "application/json")
	// Not an http.Client, which would follow a redirect with the token.
	response, err := v.Transport.RoundTrip(request)
	if err != nil {
		return reviewStatus{}, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK, http.StatusCreated:
	case http.StatusForbidden:
		return reviewStatus{}, fmt.Errorf("%s: let this server's account create tokenreviews", response.Status)
	default:
		return reviewStatus{}, fmt.Errorf("it answered %s", response.Status)
	}
	var reply struct {
		Status reviewStatus `json:"status"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&reply)
	return reply.Status, err
}
