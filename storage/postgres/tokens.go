package postgres

import (
	"context"
	"time"
)

// ForgetTokens implements storage.TokenPruner.
func (s *Store) ForgetTokens(ctx context.Context, before time.Time) error {
	// In steps, since the table is large if no worker has run for long.
	// A short page is the last: on a busy store, there would never be an empty one.
	const statement = `WITH page AS (SELECT ctid, token, at FROM commit_tokens WHERE token > $1 ORDER BY token LIMIT 10000),
		removed AS (DELETE FROM commit_tokens WHERE ctid = ANY (ARRAY(SELECT ctid FROM page WHERE at < $2)))
		SELECT CASE WHEN count(*) = 10000 THEN max(token) ELSE '' END FROM page`
	for after := ""; ; {
		if err := s.db.GetContext(ctx, &after, statement, after, before); err != nil || after == "" {
			return err
		}
	}
}
