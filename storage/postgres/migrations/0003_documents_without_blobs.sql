-- +goose Up

-- A blob's chunks are not JSON, and one of them would fail any query that read its body.
CREATE OR REPLACE VIEW documents AS
SELECT kind, tenant, scope, id, version, to_timestamp(due / 1e6) AS due,
       replace(convert_from(value, 'UTF8'), '\u0000', '\ufffd')::jsonb AS body
FROM records WHERE kind <> 'blob_chunk';
