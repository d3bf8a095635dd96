-- +goose Up
CREATE TABLE records (
    kind    TEXT    NOT NULL,
    tenant  TEXT    NOT NULL,
    scope   TEXT    NOT NULL,
    id      TEXT    NOT NULL,
    version INTEGER NOT NULL,
    rank    TEXT,
    due     INTEGER, -- Unix microseconds
    value   BLOB    NOT NULL,
    PRIMARY KEY (kind, tenant, scope, id)
) STRICT;

CREATE INDEX records_by_rank ON records (kind, tenant, scope, rank) WHERE rank IS NOT NULL;
CREATE INDEX records_by_due ON records (kind, due) WHERE due IS NOT NULL;

CREATE TABLE commit_tokens (token TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- No slip, in this program or at a prompt, deletes a record or edits the audit log.
-- +goose StatementBegin
CREATE TRIGGER keep_records BEFORE DELETE ON records BEGIN
    SELECT RAISE(ABORT, 'records are never deleted');
END;
CREATE TRIGGER keep_audit BEFORE UPDATE ON records WHEN OLD.kind = 'audit' BEGIN
    SELECT RAISE(ABORT, 'the audit log is append-only');
END;
-- +goose StatementEnd

-- For people: each record with its value as JSON text.
CREATE VIEW documents AS
SELECT kind, tenant, scope, id, version, datetime(due / 1000000, 'unixepoch') AS due, CAST(value AS TEXT) AS body
FROM records;
