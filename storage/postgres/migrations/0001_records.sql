-- +goose Up
CREATE TABLE records (
    kind    text COLLATE "C" NOT NULL,
    tenant  text COLLATE "C" NOT NULL,
    scope   text COLLATE "C" NOT NULL,
    id      text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    rank    text COLLATE "C",
    due     bigint, -- Unix microseconds
    value   bytea NOT NULL, -- not jsonb, which reorders keys, rewrites numbers and rejects NUL
    PRIMARY KEY (kind, tenant, scope, id)
);

CREATE INDEX records_by_rank ON records (kind, tenant, scope, rank) WHERE rank IS NOT NULL;
CREATE INDEX records_by_due ON records (kind, due) WHERE due IS NOT NULL;

CREATE TABLE commit_tokens (token text COLLATE "C" PRIMARY KEY);

-- No slip, in this program or at a prompt, deletes a record or edits the audit log.
-- +goose StatementBegin
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'records are never deleted, and the audit log is append-only';
END
$$;
-- +goose StatementEnd
CREATE TRIGGER keep_records BEFORE DELETE OR TRUNCATE ON records EXECUTE FUNCTION refuse_change();
CREATE TRIGGER keep_audit AFTER UPDATE ON records FOR EACH ROW WHEN (OLD.kind = 'audit') EXECUTE FUNCTION refuse_change();

-- For people: each record with its value as JSON, where U+FFFD stands for NUL.
CREATE VIEW documents AS
SELECT kind, tenant, scope, id, version, to_timestamp(due / 1e6) AS due,
       replace(convert_from(value, 'UTF8'), '\u0000', '\ufffd')::jsonb AS body
FROM records;

-- Commits changes together in one round trip, and returns the numbers of those that conflict.
-- No change writes a key that another names. The arrays from owners on have an entry for
-- each write and guard; a guard's size is -1, and a write's value is that much of contents.
-- The settings keep a plan that was made for an empty table right for a full one.
-- +goose StatementBegin
CREATE FUNCTION commit_changes(
    attempts text[], locks bigint[], exclusive boolean[],
    owners int[], kinds text[], tenants text[], scopes text[], ids text[], versions bigint[],
    ranks text[], dues bigint[], starts int[], sizes int[], contents bytea
) RETURNS int[] LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    repeated int[];
    stale int[];
BEGIN
    -- S1 holds whatever the server's or the role's settings say.
    IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;

    -- Advisory locks cover absent records, which row locks cannot. They arrive
    -- sorted, so commits never deadlock.
    PERFORM CASE WHEN sole THEN pg_advisory_xact_lock(lock) ELSE pg_advisory_xact_lock_shared(lock) END
    FROM unnest(locks, exclusive) AS l(lock, sole);

    stale := ARRAY(
        SELECT e.owner FROM unnest(owners, kinds, tenants, scopes, ids, versions) AS e(owner, kind, tenant, scope, id, version)
        WHERE e.version <> coalesce((SELECT r.version FROM records r WHERE (r.kind, r.tenant, r.scope, r.id) = (e.kind, e.tenant, e.scope, e.id)), 0));

    -- A repeat wants the same locks as its first attempt, so by now that one has either
    -- committed or will find this token. If it committed, it moved a version on.
    repeated := '{}';
    IF cardinality(stale) > 0 THEN
        repeated := ARRAY(SELECT n FROM unnest(stale) AS n WHERE (SELECT true FROM commit_tokens WHERE token = attempts[n]));
    END IF;

    WITH writes AS (
        SELECT kind, tenant, scope, id, version, nullif(rank, '') AS rank, due, substring(contents FROM start FOR size) AS value
        FROM unnest(owners, kinds, tenants, scopes, ids, versions, ranks, dues, starts, sizes) AS e(owner, kind, tenant, scope, id, version, rank, due, start, size)
        WHERE size >= 0 AND owner <> ALL (stale)
    ), created AS (
        INSERT INTO records SELECT kind, tenant, scope, id, 1, rank, due, value FROM writes WHERE version = 0
    ), replaced AS (
        UPDATE records r SET version = w.version + 1, rank = w.rank, due = w.due, value = w.value
        FROM writes w WHERE w.version > 0 AND (r.kind, r.tenant, r.scope, r.id) = (w.kind, w.tenant, w.scope, w.id)
    )
    INSERT INTO commit_tokens SELECT token FROM unnest(attempts) WITH ORDINALITY AS a(token, n)
    WHERE token <> '' AND n <> ALL (stale) ON CONFLICT DO NOTHING;

    IF cardinality(repeated) > 0 THEN
        RETURN ARRAY(SELECT unnest(stale) EXCEPT SELECT unnest(repeated));
    END IF;
    RETURN stale;
END
$$;
-- +goose StatementEnd
