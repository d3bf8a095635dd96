"""The durable record of operations. It prunes nothing, and its caller holds the lock."""

import sqlite3
from pathlib import Path

from tiny_evidence import EMPTY
from tiny_json import Object, dumps, loads

UNACKNOWLEDGED = 9007199254740991
PAGE = 100


class Journal:
    def __init__(self, path: Path) -> None:
        # Each statement commits by itself, and is on the disk when it returns.
        self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._db.executescript(f"""
            PRAGMA locking_mode = EXCLUSIVE;  -- A second executor would take our running operations for lost.
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = FULL;
            CREATE TABLE IF NOT EXISTS entries (
                name TEXT PRIMARY KEY, memo TEXT, running INTEGER, evidence BLOB, result BLOB,
                mark INTEGER DEFAULT {UNACKNOWLEDGED}
            );
        """)

    def get(self, name: str) -> Object | None:
        row = self._db.execute("SELECT evidence, result FROM entries WHERE name = ?", (name,)).fetchone()
        return {"evidence": loads(row[0]), "result": loads(row[1])} if row else None

    def put(self, report: Object, memo: str = "") -> None:
        """Add an entry, or end a running one. An outcome is never replaced, and nor is the first memo."""
        evidence = report["evidence"]
        self._db.execute(
            """INSERT INTO entries (name, memo, running, evidence, result) VALUES (?, ?, ?, ?, ?)
               ON CONFLICT (name) DO UPDATE
               SET running = excluded.running, evidence = excluded.evidence, result = excluded.result WHERE running""",
            (evidence["operation"], memo, evidence["outcome"] == "running", dumps(evidence), dumps(report["result"])),
        )

    def running(self) -> list[Object]:
        return [loads(evidence) for (evidence,) in self._db.execute("SELECT evidence FROM entries WHERE running")]

    def unacknowledged(self, after: str) -> list[Object]:
        query = "SELECT evidence FROM entries WHERE NOT running AND mark = ? AND name > ? ORDER BY name LIMIT ?"
        return [loads(evidence) for (evidence,) in self._db.execute(query, (UNACKNOWLEDGED, after, PAGE))]

    def acknowledge(self, name: str, mark: int) -> None:
        query = "UPDATE entries SET mark = ?, result = ? WHERE name = ? AND NOT running AND mark = ?"
        self._db.execute(query, (mark, dumps(EMPTY), name, UNACKNOWLEDGED))

    def recall(self, mark: int, name: str) -> list[Object]:
        query = "SELECT evidence, memo, mark FROM entries WHERE (mark, name) > (?, ?) ORDER BY mark, name LIMIT ?"
        rows = self._db.execute(query, (mark, name, PAGE))
        return [{"evidence": loads(row[0]), "memo": row[1], "mark": row[2]} for row in rows]

    def highest_mark(self) -> int:
        (mark,) = self._db.execute("SELECT max(mark) FROM entries WHERE mark < ?", (UNACKNOWLEDGED,)).fetchone()
        return mark or 0
