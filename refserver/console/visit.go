package console

import (
	"cmp"
	"context"
	"iter"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/internal/plaintext"
)

// A visit is one request. Its exported parts are for the templates.
type visit struct {
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	log *slog.Logger
	// Prefix is the path under which the host serves the platform, or empty at its root.
	Prefix string

	// Me, Scope and api are set once the visitor is known.
	Me    *contracts.Principal
	Scope string
	api   *client.Client

	// refusal is why the form that was just sent did not go through.
	refusal error
	// live is set by autoRefresh.
	live bool
}

func (c *Console) public(serve func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{w: w, r: r, ctx: r.Context(), log: c.log, Prefix: prefixOf(r)}
		if err := serve(v); err != nil {
			v.fail(err)
		}
	})
}

func (v *visit) identify(handler http.Handler, token string) error {
	api, err := client.Local(handler, v.r.RemoteAddr, token)
	if err != nil {
		return err
	}
	me, err := api.CheckKey(v.ctx)
	if err != nil {
		return err
	}
	v.Me, v.Scope = &me, contracts.DefaultScope
	if !me.Reaches(v.Scope) && len(me.Scopes) > 0 {
		v.Scope = me.Scopes[0]
	}
	scope := cmp.Or(v.r.PathValue("scope"), strings.TrimSpace(v.r.URL.Query().Get("scope")), v.Scope)
	if err := contracts.CheckName("scope", scope); err != nil {
		return err
	}
	if !me.Reaches(scope) {
		return contracts.Forbidden.Errorf("this key is not for the scope %q", scope)
	}
	v.Scope, v.api = scope, api.InScope(scope)
	return nil
}

// Can reports whether the key has any of the capabilities. Pages ask before
// they read, since each refusal is written to the audit log.
func (v *visit) Can(anyOf ...contracts.Capability) bool { return slices.ContainsFunc(anyOf, v.Me.Can) }

// require withholds a form that the API would refuse.
func (v *visit) require(capability contracts.Capability) error {
	if !v.Can(capability) {
		return contracts.Forbidden.Errorf("this needs the %s capability, which this key lacks", capability)
	}
	return nil
}

// Link is the path of a page in the visit's scope.
func (v *visit) Link(segments ...string) string {
	escaped := []string{v.Prefix, "scopes", v.Scope}
	for _, segment := range segments {
		escaped = append(escaped, url.PathEscape(segment))
	}
	return strings.Join(escaped, "/")
}

// Command is a command to copy, for the visit's scope: Command("call", name) is "qilbee call NAME --scope SCOPE".
// Each word is quoted for a shell.
func (v *visit) Command(words ...string) string {
	quoted := []string{"qilbee"}
	for _, word := range slices.Concat(words, []string{"--scope", v.Scope}) {
		quoted = append(quoted, plaintext.ShellWord(word))
	}
	return strings.Join(quoted, " ")
}

// At is this page with the same filters, at another cursor.
func (v *visit) At(cursor string) string {
	query := v.r.URL.Query()
	query.Set("cursor", cursor)
	return v.Prefix + v.r.URL.EscapedPath() + "?" + query.Encode()
}

func (v *visit) page(size int) contracts.PageRequest {
	return contracts.PageRequest{Cursor: v.Field("cursor"), Limit: size}
}

func (v *visit) redirect(path string) error {
	http.Redirect(v.w, v.r, path, http.StatusSeeOther)
	return nil
}

// returnTo ends an action on the record whose ID is in the path: it goes to its page, with any refusal.
func (v *visit) returnTo(section string, show func(*visit) error, refusal error) error {
	if refusal != nil {
		v.refusal = refusal
		return show(v)
	}
	return v.redirect(v.Link(section, v.r.PathValue("id")))
}

// A part is one read of a page. If it fails, the rest of the page still shows.
type part[T any] struct {
	Value T
	Err   error
}

func read[T any](value T, err error) part[T] { return part[T]{value, err} }

// A listing is a part that holds the start of a list.
type listing[T any] struct {
	Items []T
	More  bool
	Err   error
}

func first[T any](most int, items iter.Seq2[T, error]) (l listing[T]) {
	for item, err := range items {
		l.Err, l.More = err, len(l.Items) == most
		if err != nil || l.More {
			break
		}
		l.Items = append(l.Items, item)
	}
	return l
}
