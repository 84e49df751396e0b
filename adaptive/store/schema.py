"""The tables of a run store.

Any text from a user, payload or model is kept as ASCII JSON, since SQLite cannot take a lone
surrogate and cuts strings at NUL. A change here needs a new VERSION and a migration.
"""

VERSION = 1
APPLICATION_ID = 0x42524B4C  # "BRKL"
FILE_NAME = "run.db"

SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};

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
