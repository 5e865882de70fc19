-- What the models have answered for a job that has not ended, so that its next attempt pays nothing twice.
CREATE TABLE model_answers (
    delivery_id TEXT NOT NULL REFERENCES deliveries (id) ON DELETE CASCADE,
    -- A digest of the model and the request.
    question TEXT NOT NULL,
    answer TEXT NOT NULL,
    PRIMARY KEY (delivery_id, question)
);

-- The repositories whose open pull requests are checked for missed webhooks.
CREATE TABLE watched_repositories (
    forge TEXT NOT NULL,
    repository TEXT NOT NULL,
    -- The first pull request that we saw opened. Earlier ones are from before our time.
    first_number BIGINT,
    seen_at BIGINT NOT NULL,
    checked_at BIGINT NOT NULL,
    PRIMARY KEY (forge, repository)
);

CREATE INDEX deliveries_unfinished_by_repository ON deliveries (forge, repository) WHERE finished_at IS NULL;
