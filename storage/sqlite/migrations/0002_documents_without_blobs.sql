-- +goose Up

-- A blob's chunks are not JSON, and one of them would fail any query that parsed its body.
DROP VIEW documents;
CREATE VIEW documents AS
SELECT kind, tenant, scope, id, version, datetime(due / 1000000, 'unixepoch') AS due, CAST(value AS TEXT) AS body
FROM records WHERE kind <> 'blob_chunk';
