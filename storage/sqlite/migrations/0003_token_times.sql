-- +goose Up

-- No server runs during a migration, so none of the old tokens can be repeated.
DROP TABLE commit_tokens;
CREATE TABLE commit_tokens (token TEXT PRIMARY KEY, at INTEGER NOT NULL /* Unix microseconds */) STRICT, WITHOUT ROWID;
