"""Keeps a conversation's messages in SQLite, for the two agents beside this file."""

import json
import sqlite3
from typing import Any


class History:
    """It only grows, so its length can number the turns."""

    def __init__(self, conversation: str, task: str) -> None:
        self._conversation = conversation
        self._db = sqlite3.connect("history.db")
        self._db.execute("CREATE TABLE IF NOT EXISTS items (conversation, n, item, PRIMARY KEY (conversation, n))")
        rows = self._db.execute("SELECT item FROM items WHERE conversation = ? ORDER BY n", [conversation])
        self.items: list[Any] = [json.loads(item) for (item,) in rows]
        if not self.items:
            self.add([{"role": "user", "content": task}])

    def add(self, items: list[Any]) -> None:
        """Saves all of the items or none."""
        rows = [(self._conversation, n, json.dumps(item)) for n, item in enumerate(items, len(self.items))]
        with self._db:
            self._db.executemany("INSERT INTO items VALUES (?, ?, ?)", rows)
        self.items += items

    def tool_names(self, found: list[str]) -> list[str]:
        """Gives the names that the conversation began with, since a query may find others later."""
        with self._db:
            self._db.execute("CREATE TABLE IF NOT EXISTS tools (conversation PRIMARY KEY, names)")
            self._db.execute("INSERT OR IGNORE INTO tools VALUES (?, ?)", [self._conversation, json.dumps(found)])
        row = self._db.execute("SELECT names FROM tools WHERE conversation = ?", [self._conversation]).fetchone()
        return list(json.loads(row[0]))
