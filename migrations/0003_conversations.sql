-- Each posted finding, and what people did with it.
CREATE TABLE findings (
    forge TEXT NOT NULL,
    repository TEXT NOT NULL,
    number BIGINT NOT NULL,
    fingerprint TEXT NOT NULL,
    path TEXT NOT NULL,
    -- Separated by commas.
    agents TEXT NOT NULL,
    bucket TEXT NOT NULL,
    severity TEXT NOT NULL,
    confidence_percent BIGINT NOT NULL,
    description TEXT NOT NULL,
    state TEXT NOT NULL,
    thumbs_up BIGINT NOT NULL,
    thumbs_down BIGINT NOT NULL,
    replies BIGINT NOT NULL,
    -- Set at the merge: 1 or 0. It stays empty if the merged head was not reviewed.
    acted_on BIGINT,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (forge, repository, number, fingerprint)
);

-- From `#dd remember`. A note's id is short, because people type it.
CREATE TABLE notes (
    id TEXT PRIMARY KEY,
    forge TEXT NOT NULL,
    repository TEXT NOT NULL,
    text TEXT NOT NULL,
    author TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE pauses (
    forge TEXT NOT NULL,
    repository TEXT NOT NULL,
    number BIGINT NOT NULL,
    PRIMARY KEY (forge, repository, number)
);

-- The last hour's calls, for the limit on each person.
CREATE TABLE chat_calls (
    id TEXT PRIMARY KEY,
    forge TEXT NOT NULL,
    person TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
