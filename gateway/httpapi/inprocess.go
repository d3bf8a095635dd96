package httpapi

import (
	"context"
	"net/http"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
)

type vouchedKey struct{}

// As is the API with every request made by one caller, for whom the host vouches. The caller travels in the
// context, where nothing that arrives over a network can put one. Never serve the result on a socket.
func As(api http.Handler, caller contracts.Principal) http.Handler {
	vouched := access.Checked(always(caller))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		api.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), vouchedKey{}, vouched)))
	})
}

type always contracts.Principal

func (a always) Authenticate(context.Context, string) (contracts.Principal, error) {
	return contracts.Principal(a), nil
}
