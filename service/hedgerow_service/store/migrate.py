"""Brings an SQLite file to the present tables. No other module knows an older layout."""

import sqlite3
from importlib import resources

FORMAT = 2
SCHEMA = (resources.files("hedgerow_service.store") / "schema.sql").read_text()

_FROM_FORMAT_1 = f"""
ALTER TABLE models ADD expired INTEGER NOT NULL DEFAULT 0;
ALTER TABLE models ADD longest_wait_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE models ADD erase_through INTEGER NOT NULL DEFAULT 0;
UPDATE models SET longest_wait_ms = coalesce(
    (SELECT max(expires_ms) FROM pending WHERE name = models.name) - 1000 * strftime('%s'), 0);
ALTER TABLE checkpoints RENAME TO old_checkpoints;
DROP INDEX IF EXISTS pending_by_expiry;
{SCHEMA}
INSERT INTO checkpoints SELECT NULL, * FROM old_checkpoints ORDER BY name, sequence;
DROP TABLE old_checkpoints;
INSERT INTO purges_due DEFAULT VALUES;
"""
_SCRIPTS = {0: SCHEMA, 1: _FROM_FORMAT_1}


def format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def upgrade(db: sqlite3.Connection) -> None:
    """Make or alter the tables, in one transaction."""
    if script := _SCRIPTS.get(format_of(db)):
        try:
            db.executescript(f"BEGIN IMMEDIATE; {script} COMMIT;")
        except sqlite3.OperationalError:
            db.rollback()
            if format_of(db) != FORMAT:  # Otherwise another process has just upgraded it.
                raise
