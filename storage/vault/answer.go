package vault

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/hashicorp/vault/api"
)

var errRedirected = errors.New("a redirect is not followed: this may be a standby that cannot reach the active node")

// checkAnswer is the client's retry policy. It also makes a redirect an error,
// where the client would take its empty body for a secret that does not exist.
func checkAnswer(_ context.Context, answer *http.Response, err error) (retry bool, _ error) {
	switch {
	case err != nil:
		return false, err
	case answer.StatusCode/100 == 3:
		_ = answer.Body.Close()
		return false, fmt.Errorf("the answer was %d, and %w", answer.StatusCode, errRedirected)
	case answer.StatusCode == http.StatusPreconditionFailed:
		// The node is behind the active one, and did nothing. So a write can be sent again too.
		return true, nil
	}
	return answer.Request.Method == http.MethodGet && temporary(answer.StatusCode), nil
}

func temporary(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests ||
		status == http.StatusPreconditionFailed
}

// unavailable reports whether an error may pass by itself.
func unavailable(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return network || temporary(statusOf(err)) || errors.Is(err, errRedirected) || errors.Is(err, errLockedOut) ||
		errors.Is(err, errNotReviewed) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF)
}

// failed puts an error on one line, and has a token that was refused replaced.
func (s *Secrets) failed(err error) error {
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Errorf(
			"%w; name a private authority's certificate in vault.ca_file, or for qilbeed developer in --vault-ca-file",
			err,
		)
	}
	refusal, ok := errors.AsType[*api.ResponseError](err)
	if !ok {
		return err
	}
	if refusal.StatusCode == http.StatusForbidden {
		select {
		case s.stale <- struct{}{}:
		default:
		}
	}
	return answerError{refusal}
}

type answerError struct{ *api.ResponseError }

func (e answerError) Error() string {
	return fmt.Sprintf(
		"Vault answered %d: %s", e.StatusCode, strings.Join(strings.Fields(strings.Join(e.Errors, "; ")), " "),
	)
}

// statusOf is the HTTP status behind an error that failed returned, or 0.
func statusOf(err error) int {
	if answer, ok := errors.AsType[answerError](err); ok {
		return answer.StatusCode
	}
	return 0
}
