package client

import (
	"context"
	"iter"
	"net/http"

	"github.com/qilbee-tools/platform/contracts"
)

// SetSecret stores or rotates one of the scope's secrets. Calls that start afterwards get the new value.
func (c *Client) SetSecret(ctx context.Context, name, value string) (contracts.Secret, error) {
	return put[contracts.Secret](ctx, c, c.scoped("secrets", name), contracts.SecretRequest{Value: value})
}

// RemoveSecret blanks a secret, so that calls that need it are refused, and destroys
// its older values. The answer's Warning says if it could not.
func (c *Client) RemoveSecret(ctx context.Context, name string) (contracts.Secret, error) {
	return send[contracts.Secret](ctx, c, http.MethodDelete, c.scoped("secrets", name), nil)
}

// Secrets lists the scope's secrets, without their values.
func (c *Client) Secrets(ctx context.Context) iter.Seq2[contracts.Secret, error] {
	return list[contracts.Secret](ctx, c, c.scoped("secrets"), nil)
}
