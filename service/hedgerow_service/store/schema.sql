CREATE TABLE IF NOT EXISTS models (
    name TEXT PRIMARY KEY,
    incarnation TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    digest TEXT NOT NULL,
    quarantined INTEGER NOT NULL DEFAULT 0,
    pending INTEGER NOT NULL DEFAULT 0,
    expired INTEGER NOT NULL DEFAULT 0,
    longest_wait_ms INTEGER NOT NULL DEFAULT 0,
    erase_through INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS log (
    name TEXT NOT NULL REFERENCES models ON DELETE CASCADE,
    sequence INTEGER NOT NULL,
    digest TEXT NOT NULL,
    key TEXT NOT NULL,
    size INTEGER NOT NULL,
    quarantined INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (name, sequence)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS checkpoints (
    id INTEGER PRIMARY KEY,  -- The higher one is current.
    name TEXT NOT NULL REFERENCES models ON DELETE CASCADE,
    sequence INTEGER NOT NULL,
    state_digest TEXT NOT NULL,
    keys TEXT NOT NULL,
    manifest BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS checkpoints_by_name ON checkpoints (name, id);
CREATE TABLE IF NOT EXISTS blobs (
    name TEXT NOT NULL REFERENCES models ON DELETE CASCADE,
    key TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (name, key)
);
CREATE TABLE IF NOT EXISTS pending (
    name TEXT NOT NULL REFERENCES models ON DELETE CASCADE,
    id TEXT NOT NULL,
    doubt REAL NOT NULL,
    expires_ms INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (name, id)
);
CREATE INDEX IF NOT EXISTS pending_by_doubt ON pending (name, doubt, id);
CREATE INDEX IF NOT EXISTS pending_by_age ON pending (name, expires_ms, id);
CREATE TRIGGER IF NOT EXISTS pending_added AFTER INSERT ON pending BEGIN
    UPDATE models SET pending = pending + 1 WHERE name = new.name;
END;
CREATE TRIGGER IF NOT EXISTS pending_removed AFTER DELETE ON pending BEGIN
    UPDATE models SET pending = pending - 1 WHERE name = old.name;
END;
CREATE TABLE IF NOT EXISTS versions (
    name TEXT NOT NULL REFERENCES models ON DELETE CASCADE,
    version TEXT NOT NULL,
    about BLOB NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (name, version)
);
CREATE TABLE IF NOT EXISTS retired (
    name TEXT NOT NULL,
    incarnation TEXT NOT NULL,
    day REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS retired_by_name ON retired (name);
CREATE INDEX IF NOT EXISTS retired_by_day ON retired (day);
-- A row for each erasure whose bytes may still be in the files.
CREATE TABLE IF NOT EXISTS purges_due (id INTEGER PRIMARY KEY AUTOINCREMENT);
PRAGMA user_version = 2;
