-- Times are milliseconds since 1970. Types are those that SQLite and PostgreSQL share.

-- A webhook that was acknowledged. This table says what is due and done; the queue follows it.
CREATE TABLE deliveries (
    id TEXT PRIMARY KEY,
    forge TEXT NOT NULL,
    forge_delivery_id TEXT NOT NULL,
    repository TEXT NOT NULL,
    number BIGINT NOT NULL,
    head TEXT NOT NULL,
    event TEXT NOT NULL,
    -- review, asked, refresh or chat
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    detail TEXT NOT NULL DEFAULT '',
    attempts BIGINT NOT NULL DEFAULT 0,
    job_key TEXT,
    -- The commit whose status says "running", and the forge's handle for that status.
    status_head TEXT,
    status_handle TEXT,
    received_at BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    finished_at BIGINT,
    UNIQUE (forge, forge_delivery_id)
);
CREATE INDEX deliveries_by_pull ON deliveries (forge, repository, number);
CREATE INDEX deliveries_unfinished ON deliveries (due_at) WHERE finished_at IS NULL;

-- Whoever holds a pull request's lease is the only one who may post on it.
CREATE TABLE leases (
    forge TEXT NOT NULL,
    repository TEXT NOT NULL,
    number BIGINT NOT NULL,
    -- Answers have a lease of their own, so that they do not wait for a review.
    lane TEXT NOT NULL,
    holder TEXT NOT NULL,
    delivery_id TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (forge, repository, number, lane)
);

-- Stored before it is posted, so that a retry does not pay the model again.
CREATE TABLE reports (
    delivery_id TEXT PRIMARY KEY REFERENCES deliveries (id) ON DELETE CASCADE,
    head TEXT NOT NULL,
    target_branch TEXT NOT NULL,
    title TEXT NOT NULL,
    outcome TEXT NOT NULL,
    report TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

-- Facts about this installation, such as the hash of its generated admin token.
CREATE TABLE instance (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
