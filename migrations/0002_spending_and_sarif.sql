-- What each attempt used of the models, whether or not it came to a report.
CREATE TABLE spending (
    id TEXT PRIMARY KEY,
    forge TEXT NOT NULL,
    repository TEXT NOT NULL,
    number BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    cost_millionths BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX spending_by_repository ON spending (forge, repository, created_at);
CREATE INDEX spending_by_pull ON spending (forge, repository, number);

-- Results that a user's CI posted for one head. The id is a digest, so a repeat is stored once.
CREATE TABLE sarif_uploads (
    id TEXT PRIMARY KEY,
    forge TEXT NOT NULL,
    repository TEXT NOT NULL,
    number BIGINT NOT NULL,
    head TEXT NOT NULL,
    results TEXT NOT NULL,
    received_at BIGINT NOT NULL,
    posted_at BIGINT
);
CREATE INDEX sarif_uploads_by_head ON sarif_uploads (forge, repository, number, head);
