-- The dashboard's settings as encrypted JSON. The scope is empty, or FORGE/owner/name.
CREATE TABLE settings (
    scope TEXT PRIMARY KEY,
    sealed TEXT NOT NULL,
    revision BIGINT NOT NULL
);

CREATE TABLE audit_log (
    id TEXT PRIMARY KEY,
    created_at BIGINT NOT NULL,
    person TEXT NOT NULL,
    scope TEXT NOT NULL,
    what TEXT NOT NULL,
    old_value TEXT,
    new_value TEXT
);

-- The id is a hash of the cookie.
CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    -- JSON: what the person signed in with. Their role is worked out from it on every request.
    proof TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- Each repository that has been reviewed, and as JSON the settings that its own file changed.
CREATE TABLE repositories (
    name TEXT PRIMARY KEY,
    own_settings TEXT NOT NULL,
    seen_at BIGINT NOT NULL
);

ALTER TABLE deliveries ADD COLUMN cancelled_by TEXT;
CREATE INDEX deliveries_by_state ON deliveries (state, id);
CREATE INDEX deliveries_by_age ON deliveries (finished_at);

CREATE TABLE delivery_words (
    word TEXT NOT NULL,
    delivery_id TEXT NOT NULL REFERENCES deliveries (id) ON DELETE CASCADE,
    PRIMARY KEY (word, delivery_id)
);
CREATE INDEX delivery_words_by_delivery ON delivery_words (delivery_id);

CREATE TABLE timeline (
    id TEXT PRIMARY KEY,
    delivery_id TEXT NOT NULL REFERENCES deliveries (id) ON DELETE CASCADE,
    created_at BIGINT NOT NULL,
    what TEXT NOT NULL
);
CREATE INDEX timeline_by_delivery ON timeline (delivery_id);

CREATE TABLE prompts (
    id TEXT PRIMARY KEY,
    delivery_id TEXT NOT NULL REFERENCES deliveries (id) ON DELETE CASCADE,
    created_at BIGINT NOT NULL,
    step TEXT NOT NULL,
    prompt TEXT NOT NULL,
    answer TEXT NOT NULL
);
CREATE INDEX prompts_by_delivery ON prompts (delivery_id);

-- Running totals, so that no chart has to read the reviews. A day counts from 1970.
CREATE TABLE tallies (
    metric TEXT NOT NULL,
    day BIGINT NOT NULL,
    label TEXT NOT NULL,
    total BIGINT NOT NULL,
    PRIMARY KEY (metric, day, label)
);

-- The same for thresholds. The scope is empty for all repositories.
CREATE TABLE confidence_tallies (
    scope TEXT NOT NULL,
    agent TEXT NOT NULL,
    confidence_percent BIGINT NOT NULL,
    state TEXT NOT NULL,
    total BIGINT NOT NULL,
    PRIMARY KEY (scope, agent, confidence_percent, state)
);

-- Findings that were not posted are rows too, in the states "held" and "refuted".
ALTER TABLE findings ADD COLUMN agent TEXT NOT NULL DEFAULT '';
CREATE INDEX findings_by_confidence ON findings (agent, state, confidence_percent);
CREATE INDEX findings_by_repository ON findings (forge, repository, agent, state, confidence_percent);
CREATE INDEX findings_by_age ON findings (created_at);

CREATE TABLE experiment (
    repository TEXT NOT NULL,
    number BIGINT NOT NULL,
    -- 0 is reviewed; 1 and 2 are the controls.
    arm BIGINT NOT NULL,
    title TEXT NOT NULL DEFAULT '',
    lines BIGINT,
    opened_at BIGINT NOT NULL,
    closed_at BIGINT,
    PRIMARY KEY (repository, number)
);
CREATE INDEX experiment_by_end ON experiment (closed_at);
