-- +goose Up

-- The arguments and the result are as before, so a server of the last release can go on running.
-- It subscripts the arrays, since setting up an unnest of each costs more than writing a call's rows.
-- The settings keep a plan that was made for an empty table right for a full one.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION commit_changes(
    attempts text[], locks bigint[], exclusive boolean[],
    owners int[], kinds text[], tenants text[], scopes text[], ids text[], versions bigint[],
    ranks text[], dues bigint[], starts int[], sizes int[], contents bytea
) RETURNS int[] LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    stale int[];
    created int[] := '{}';
    replaced int[] := '{}';
    conflicts int[] := '{}';
    locked boolean;
BEGIN
    -- S1 holds whatever the server's or the role's settings say.
    IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;

    -- Advisory locks cover absent records, which row locks cannot. They arrive sorted,
    -- so commits never deadlock. An assignment, unlike PERFORM, starts no query.
    FOR n IN 1..coalesce(cardinality(locks), 0) LOOP
        locked := CASE WHEN exclusive[n] THEN pg_advisory_xact_lock(locks[n]) ELSE pg_advisory_xact_lock_shared(locks[n]) END IS NOT NULL;
    END LOOP;

    stale := ARRAY(
        SELECT owners[i] FROM (SELECT generate_series(1, cardinality(owners))) AS e(i)
        WHERE versions[i] <> coalesce((SELECT version FROM records WHERE (kind, tenant, scope, id) = (kinds[i], tenants[i], scopes[i], ids[i])), 0));

    -- A repeat wants the same locks as its first attempt, so by now that one has either
    -- committed or will find this token. If it committed, it moved a version on.
    IF cardinality(stale) > 0 THEN
        conflicts := ARRAY(SELECT n FROM unnest(stale) AS n WHERE (SELECT true FROM commit_tokens WHERE token = attempts[n]) IS NULL);
    END IF;

    FOR n IN 1..coalesce(cardinality(owners), 0) LOOP
        CONTINUE WHEN sizes[n] < 0 OR owners[n] = ANY (stale);
        IF versions[n] = 0 THEN
            created := array_append(created, n);
        ELSE
            replaced := array_append(replaced, n);
        END IF;
    END LOOP;

    IF cardinality(replaced) > 0 THEN
        UPDATE records
        SET version = version + 1, rank = nullif(ranks[i], ''), due = dues[i], value = substring(contents FROM starts[i] FOR sizes[i])
        FROM (SELECT unnest(replaced)) AS e(i) WHERE (kind, tenant, scope, id) = (kinds[i], tenants[i], scopes[i], ids[i]);
    END IF;

    INSERT INTO records
    SELECT kinds[i], tenants[i], scopes[i], ids[i], 1, nullif(ranks[i], ''), dues[i], substring(contents FROM starts[i] FOR sizes[i])
    FROM (SELECT unnest(created)) AS e(i);

    INSERT INTO commit_tokens SELECT attempts[i] FROM (SELECT generate_series(1, cardinality(attempts))) AS a(i)
    WHERE attempts[i] <> '' AND i <> ALL (stale) ON CONFLICT DO NOTHING;

    RETURN conflicts;
END
$$;
-- +goose StatementEnd

-- The default, pglz, is many times slower on a large input or result. A setting of the function, unlike
-- one of the column, needs no lock on the table.
-- +goose StatementBegin
DO $$
BEGIN
    IF EXISTS (SELECT FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)) THEN
        ALTER FUNCTION commit_changes SET default_toast_compression = lz4;
    END IF;
END
$$;
-- +goose StatementEnd
