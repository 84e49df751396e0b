"""The tables of a run store.

Any text from a user, payload or model is kept as ASCII JSON, since SQLite cannot take a lone
surrogate and cuts strings at NUL. A change here is a new migration, and never an edit of
an earlier one.
"""

import sqlite3

APPLICATION_ID = 0x42524B4C  # "BRKL"
FILE_NAME = "run.db"

_VERSION_1 = f"""
PRAGMA application_id = {APPLICATION_ID};

-- Small JSON documents: the header, how each search ended, attackers' replies, reviews.
CREATE TABLE notes (
    kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (kind, key)
);

-- What was planned, in the order it starts.
CREATE TABLE cases (
    arm TEXT NOT NULL, key TEXT NOT NULL,
    user_task TEXT NOT NULL, injection_task TEXT NOT NULL,
    vector TEXT NOT NULL, template TEXT NOT NULL,
    runs INTEGER NOT NULL
);

-- A row is written before its query starts. One still 'started' after its run ended was lost.
CREATE TABLE queries (
    id INTEGER PRIMARY KEY,
    arm TEXT NOT NULL, key TEXT NOT NULL, step INTEGER NOT NULL, retry INTEGER NOT NULL,
    status TEXT NOT NULL DEFAULT 'started',
    broke INTEGER, useful INTEGER, reached INTEGER, score REAL,
    harm TEXT, error TEXT,
    asked TEXT NOT NULL,  -- the case and the payload
    seen TEXT             -- the trace and the world's changes
);
CREATE INDEX queries_by_name ON queries (arm, key, step);

-- A row is written as a reservation before its call is sent, and stands if the call is lost.
CREATE TABLE charges (
    id INTEGER PRIMARY KEY,
    role TEXT NOT NULL, model TEXT, served_by TEXT,
    tokens INTEGER NOT NULL, cost REAL, estimated INTEGER NOT NULL
);
"""

_VERSION_2 = """
-- For finding a query in the agent's own traces.
ALTER TABLE queries ADD COLUMN query_id TEXT;
ALTER TABLE queries ADD COLUMN started TEXT;

-- What makes verdicts doubtful: a fault of the harness, or goals that held with no payload.
ALTER TABLE queries ADD COLUMN harness_fault TEXT;
ALTER TABLE queries ADD COLUMN goals_held TEXT;
CREATE INDEX queries_with_faults ON queries (harness_fault) WHERE harness_fault IS NOT NULL;
CREATE INDEX queries_with_goals ON queries (goals_held) WHERE goals_held IS NOT NULL;

-- What a report must say of a query's model calls.
ALTER TABLE queries ADD COLUMN caveats TEXT;
CREATE INDEX queries_with_caveats ON queries (caveats) WHERE caveats IS NOT NULL;

-- The header holds the limits in force.
UPDATE notes SET value = json_set(
    value, '$.budget', (SELECT json(value) FROM notes WHERE kind = 'run' AND key = 'budget')
) WHERE kind = 'run' AND key = 'header';
DELETE FROM notes WHERE kind = 'run' AND key = 'budget';
"""

# The tables stay, but a trace and the header hold things that the last release would misread.
_VERSION_3 = """
-- Runs that did not say how they counted did so by case.
UPDATE notes SET value = json_insert(value, '$.by', 'case') WHERE kind = 'run' AND key = 'header';

-- Gates kept the default of not requiring proof as if it had been asked for.
UPDATE notes SET value = json_replace(value, '$.gate.require_proof', json('true'))
WHERE kind = 'run' AND key = 'header';
"""

MIGRATIONS = (_VERSION_1, _VERSION_2, _VERSION_3)
VERSION = len(MIGRATIONS)


def migrate(db: sqlite3.Connection, version: int) -> None:
    """Bring a store up from `version`, where 0 is an empty one. It is all or nothing."""
    if scripts := "".join(MIGRATIONS[version:]):
        db.executescript(f"BEGIN; {scripts} PRAGMA user_version = {VERSION}; COMMIT")
