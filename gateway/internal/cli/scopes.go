package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

const (
	// scopeLookupLimit keeps a hint from holding up its command.
	scopeLookupLimit = 3 * time.Second
	nearScopes       = 3
)

var (
	// creatingCommands may store the first thing in a scope.
	creatingCommands = []string{"ship", "push", "try", "develop", "grant", "secret set", "policy set", "suite create"}
	// listingCommands succeed in a scope that does not exist, with nothing to show.
	listingCommands = []string{"list", "search", "pull", "pending", "development list", "suite list"}
)

func (a *app) scopes() *cobra.Command {
	list := newCommand("list", "List the scopes that this key reaches")
	return newParent("scope", "List scopes", a.withClient(list, func(ctx context.Context, _ []string) error {
		return printList(a, a.client.Scopes(ctx), "NAME", func(s contracts.Scope) []any { return []any{s.Name} })
	}))
}

func isAmong(cmd *cobra.Command, names []string) bool {
	return slices.Contains(names, strings.TrimPrefix(cmd.CommandPath(), "qilbee "))
}

// noteNewScope goes before a command that would create the client's scope. Nobody mistypes the default.
func (a *app) noteNewScope(ctx context.Context) {
	if a.client.Scope() == contracts.DefaultScope {
		return
	}
	if others, missing := a.otherScopes(ctx); missing {
		a.note("the scope %q does not exist yet%s", a.client.Scope(), nearest(a.client.Scope(), others))
	}
}

// hintScope goes after a command. If that found nothing, it says whether the scope is the reason.
func (a *app) hintScope(ctx context.Context, cmd *cobra.Command, err error) {
	if a.client == nil {
		return
	}
	scope := a.client.Scope()
	switch {
	case contracts.IsAny(err, contracts.Forbidden):
		ctx, cancel := context.WithTimeout(ctx, scopeLookupLimit)
		defer cancel()
		if me, err := a.client.Me(ctx); err == nil && !me.Reaches(scope) {
			a.note("hint: this key does not reach the scope %q%s", scope, nearest(scope, me.Scopes))
		}
	case isAmong(cmd, creatingCommands):
	case contracts.IsAny(err, contracts.NotFound), err == nil && isAmong(cmd, listingCommands):
		if others, missing := a.otherScopes(ctx); missing && (len(others) > 0 || scope != contracts.DefaultScope) {
			a.note("hint: the scope %q does not exist%s", scope, nearest(scope, others))
		}
	}
}

// otherScopes reports whether the client's scope is known not to exist, and lists those that the key reaches.
// Of a scope beyond the key's reach, nothing is known.
func (a *app) otherScopes(ctx context.Context) (names []string, missing bool) {
	ctx, cancel := context.WithTimeout(ctx, scopeLookupLimit)
	defer cancel()
	scopes, err := client.Collect(a.client.Scopes(ctx))
	for _, scope := range scopes {
		names = append(names, scope.Name)
	}
	if err != nil || slices.Contains(names, a.client.Scope()) {
		return nil, false
	}
	me, err := a.client.Me(ctx)
	return names, err == nil && me.Reaches(a.client.Scope())
}

// nearest ends a sentence with the names that are most like a mistyped one, if there are any.
func nearest(typed string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	distance := func(name string) int { return editDistance(strings.ToLower(typed), strings.ToLower(name)) }
	names = slices.SortedFunc(slices.Values(names), func(a, b string) int {
		return cmp.Or(cmp.Compare(distance(a), distance(b)), strings.Compare(a, b))
	})
	return fmt.Sprintf("; nearest: %s", commas(names[:min(len(names), nearScopes)]))
}

// editDistance is Levenshtein's.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
