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
CREATE TRIGGER keep_audit BEFORE UPDATE ON records FOR EACH ROW WHEN (OLD.kind = 'audit') EXECUTE FUNCTION refuse_change();

-- For people: each record with its value as JSON, where U+FFFD stands for NUL.
CREATE VIEW documents AS
SELECT kind, tenant, scope, id, version, to_timestamp(due / 1e6) AS due,
       replace(convert_from(value, 'UTF8'), '\u0000', '\ufffd')::jsonb AS body
FROM records;

-- One commit in one round trip. The arrays have an entry for each write and
-- then for each guard; the last three have entries for the writes alone.
-- +goose StatementBegin
CREATE FUNCTION commit_change(
    attempt text, locks bigint[], exclusive boolean[],
    kinds text[], tenants text[], scopes text[], ids text[], versions bigint[],
    ranks text[], dues bigint[], contents bytea[]
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    stored bigint;
BEGIN
    -- S1 holds whatever the server's or the role's settings say.
    IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;

    -- Advisory locks cover absent records, which row locks cannot. They arrive
    -- sorted, so commits never deadlock.
    FOR i IN 1 .. cardinality(locks) LOOP
        IF exclusive[i] THEN
            PERFORM pg_advisory_xact_lock(locks[i]);
        ELSE
            PERFORM pg_advisory_xact_lock_shared(locks[i]);
        END IF;
    END LOOP;

    -- A repeat wants the same locks as its first attempt, so by now that one
    -- has either committed or will find this token.
    IF attempt <> '' THEN
        PERFORM FROM commit_tokens WHERE token = attempt;
        IF FOUND THEN
            RETURN true;
        END IF;
    END IF;

    FOR i IN 1 .. cardinality(kinds) LOOP
        SELECT version INTO stored FROM records
        WHERE kind = kinds[i] AND tenant = tenants[i] AND scope = scopes[i] AND id = ids[i];
        IF coalesce(stored, 0) <> versions[i] THEN
            RETURN false;
        END IF;
    END LOOP;

    FOR i IN 1 .. cardinality(contents) LOOP
        IF versions[i] = 0 THEN
            INSERT INTO records VALUES (kinds[i], tenants[i], scopes[i], ids[i], 1, ranks[i], dues[i], contents[i]);
        ELSE
            UPDATE records SET version = versions[i] + 1, rank = ranks[i], due = dues[i], value = contents[i]
            WHERE kind = kinds[i] AND tenant = tenants[i] AND scope = scopes[i] AND id = ids[i];
        END IF;
    END LOOP;

    IF attempt <> '' THEN
        INSERT INTO commit_tokens VALUES (attempt) ON CONFLICT DO NOTHING;
    END IF;
    RETURN true;
END
$$;
-- +goose StatementEnd
