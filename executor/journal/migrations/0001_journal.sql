-- Each start of the executor opens an epoch. Only a clean stop seals it, which
-- proves that this file holds everything that the epoch did.
CREATE TABLE epochs (
    id     TEXT PRIMARY KEY,
    sealed INTEGER NOT NULL DEFAULT 0
) STRICT;

-- One row. Tickets at or below it may have been pruned, and so may entries with marks up to its own.
CREATE TABLE horizon (dispatch_by_ms INTEGER NOT NULL, mark INTEGER NOT NULL) STRICT;
INSERT INTO horizon VALUES (0, 0);

CREATE TABLE operations (
    operation       TEXT PRIMARY KEY,
    dispatch_by_ms  INTEGER NOT NULL,
    ended           INTEGER NOT NULL,
    mark            INTEGER NOT NULL,
    acknowledged_ms INTEGER,
    memo            TEXT NOT NULL,
    evidence        BLOB NOT NULL,
    result          BLOB -- dropped on acknowledgement
) STRICT;

CREATE INDEX operations_by_mark ON operations (mark, operation);
CREATE INDEX operations_acknowledged ON operations (acknowledged_ms) WHERE acknowledged_ms IS NOT NULL;

PRAGMA user_version = 1;
