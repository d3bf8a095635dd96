-- Each start of the executor opens an epoch. Only a clean stop seals it, which
-- proves that this file holds everything that the epoch did.
CREATE TABLE epochs (
    id     TEXT PRIMARY KEY,
    sealed INTEGER NOT NULL DEFAULT 0
) STRICT;

-- One row. Tickets at or below it may have been pruned.
CREATE TABLE horizon (dispatch_by_ms INTEGER NOT NULL) STRICT;
INSERT INTO horizon VALUES (0);

CREATE TABLE operations (
    operation       TEXT PRIMARY KEY,
    dispatch_by_ms  INTEGER NOT NULL,
    ended           INTEGER NOT NULL,
    acknowledged_ms INTEGER,
    evidence        BLOB NOT NULL,
    result          BLOB -- dropped on acknowledgement
) STRICT;

CREATE INDEX operations_unacknowledged ON operations (operation) WHERE acknowledged_ms IS NULL;
CREATE INDEX operations_acknowledged ON operations (acknowledged_ms) WHERE acknowledged_ms IS NOT NULL;

PRAGMA user_version = 1;
