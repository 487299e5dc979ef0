-- Each `state` and `usage` is JSON, as stipend_workflow's records serialize. Times are microseconds since 1970.

CREATE TABLE runs (
    key INTEGER PRIMARY KEY,
    account TEXT NOT NULL,
    id TEXT NOT NULL,
    workflow TEXT NOT NULL,
    definition BLOB,
    input BLOB NOT NULL,
    owner INTEGER,
    epoch INTEGER NOT NULL,
    state TEXT NOT NULL,
    UNIQUE (account, id)
) STRICT;
CREATE INDEX runs_by_work ON runs (account, workflow, input);

CREATE TABLE nodes (
    run INTEGER NOT NULL,
    path TEXT NOT NULL,
    state TEXT NOT NULL,
    output TEXT,
    -- Set in place of `output` where that is large: SQLite reads the whole of a row to compare its key.
    large_output INTEGER,
    PRIMARY KEY (run, path)
) STRICT, WITHOUT ROWID;

CREATE TABLE large_outputs (
    number INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    path TEXT NOT NULL,
    output TEXT NOT NULL,
    UNIQUE (run, path)
) STRICT;

CREATE TABLE charges (
    run INTEGER NOT NULL,
    number INTEGER NOT NULL,
    at INTEGER NOT NULL,
    task TEXT NOT NULL,
    model TEXT NOT NULL,
    source TEXT NOT NULL,
    usage TEXT NOT NULL,
    PRIMARY KEY (run, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE receipts (
    run INTEGER NOT NULL,
    path TEXT NOT NULL,
    hash BLOB NOT NULL,
    PRIMARY KEY (run, path, hash)
) STRICT, WITHOUT ROWID;

CREATE TABLE holds (
    run INTEGER NOT NULL,
    ticket INTEGER NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (run, ticket)
) STRICT, WITHOUT ROWID;

CREATE TABLE replies (
    run INTEGER NOT NULL,
    path TEXT NOT NULL,
    ticket INTEGER NOT NULL,
    request BLOB NOT NULL,
    status INTEGER NOT NULL,
    content_type TEXT NOT NULL,
    body BLOB NOT NULL,
    UNIQUE (run, path, ticket)
) STRICT;

CREATE TABLE logs (
    number INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    at INTEGER NOT NULL,
    path TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    stream TEXT NOT NULL,
    bytes BLOB NOT NULL
) STRICT;
CREATE INDEX logs_by_run ON logs (run);

CREATE TABLE mail (
    number INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    state TEXT NOT NULL
) STRICT;
CREATE INDEX mail_by_run ON mail (run);

-- Components, definitions and inputs, each once however many runs use it.
CREATE TABLE blobs (
    digest BLOB NOT NULL UNIQUE,
    bytes BLOB NOT NULL
) STRICT;

CREATE TABLE blob_uses (
    run INTEGER NOT NULL,
    digest BLOB NOT NULL,
    PRIMARY KEY (run, digest)
) STRICT, WITHOUT ROWID;

CREATE TABLE cache (
    account TEXT NOT NULL,
    key BLOB NOT NULL,
    run INTEGER NOT NULL,
    at INTEGER NOT NULL,
    checksum BLOB NOT NULL,
    output TEXT NOT NULL,
    UNIQUE (account, key)
) STRICT;
CREATE INDEX cache_by_run ON cache (run);

CREATE TABLE accounts (
    path TEXT PRIMARY KEY,
    state TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE limit_changes (
    account TEXT NOT NULL,
    state TEXT NOT NULL
) STRICT;
CREATE INDEX limit_changes_by_account ON limit_changes (account);
