-- Log entries are numbered within their run, so that the numbers say nothing of other runs.
CREATE TABLE numbered_logs (
    run INTEGER NOT NULL,
    number INTEGER NOT NULL,
    at INTEGER NOT NULL,
    path TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    stream TEXT NOT NULL,
    bytes BLOB NOT NULL,
    UNIQUE (run, number)
) STRICT;
INSERT INTO numbered_logs
    SELECT run, position, at, path, attempt, stream, bytes
    FROM (SELECT number, row_number() OVER (PARTITION BY run ORDER BY number) AS position FROM logs) JOIN logs USING (number);
DROP TABLE logs;
ALTER TABLE numbered_logs RENAME TO logs;

CREATE INDEX runs_by_account ON runs (account);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    hash BLOB NOT NULL,
    state TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- The components that each tenant has uploaded. The operator's have the empty tenant.
CREATE TABLE uploads (
    tenant TEXT NOT NULL,
    sha256 BLOB NOT NULL,
    digest BLOB NOT NULL,
    bytes INTEGER NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (tenant, sha256)
) STRICT, WITHOUT ROWID;

-- The runs that a service has accepted and not yet seen to their end.
CREATE TABLE queue (
    run INTEGER PRIMARY KEY,
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    taken INTEGER NOT NULL,
    takeovers INTEGER NOT NULL,
    no_cache INTEGER NOT NULL
) STRICT;
CREATE INDEX queue_in_order ON queue (taken, tenant, name);
