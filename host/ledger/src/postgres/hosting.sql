CREATE TABLE tokens (
    id text COLLATE "C" PRIMARY KEY,
    account text COLLATE "C" NOT NULL,
    hash bytea NOT NULL,
    state text NOT NULL
);

CREATE TABLE uploads (
    tenant text COLLATE "C" NOT NULL,
    sha256 bytea NOT NULL,
    digest bytea NOT NULL,
    bytes bigint NOT NULL,
    at bigint NOT NULL,
    PRIMARY KEY (tenant, sha256)
);

-- Its rows live for a moment each, and are counted often, so the dead ones are cleared early.
CREATE TABLE queue (
    run bigint PRIMARY KEY,
    tenant text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    taken bigint NOT NULL,
    takeovers bigint NOT NULL,
    no_cache bigint NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX queue_in_order ON queue (taken, tenant, name, run);
