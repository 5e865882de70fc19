-- Made-up history. The temporary table `n` has a row for each review, with its number `i`, `id` and time `at`.
INSERT INTO deliveries (id, forge, forge_delivery_id, repository, number, head, event, kind, state, detail, received_at, due_at, finished_at)
SELECT id, 'forge', id, 'acme/' || name, i, '4be2c1d', '{}', 'review', iif(i % 41 = 0, 'failed', 'reviewed'),
       iif(i % 41 = 0, 'The model failed', 'Review complete: 1 finding'), at, at, at + 40000 FROM n;
INSERT INTO reports SELECT id, '4be2c1d', 'main', title, 'complete', '{"outcome": "complete"}', at FROM n;
INSERT INTO delivery_words SELECT name, id FROM n UNION SELECT 'acme', id FROM n UNION SELECT CAST(i AS TEXT), id FROM n;
INSERT INTO timeline SELECT id, id, at, 'Posting' FROM n;
INSERT INTO audit_log SELECT id, at, 'the admin token', '', 'agents.error.threshold', '0.65', '0.7' FROM n WHERE i % 20 = 0;
INSERT INTO repositories SELECT 'forge/acme/' || name, '{}', max(at) FROM n GROUP BY name;
INSERT INTO findings (forge, repository, number, fingerprint, path, agents, agent, bucket, severity, confidence_percent, description, state, thumbs_up, thumbs_down, replies, created_at)
SELECT 'forge', 'acme/' || name, i, id, 'app.py', agent, agent, iif(agent = 'error', iif(i % 3, 'bug', 'race'), agent), 'medium', confidence,
       'An empty cart makes `total` divide by zero.',
       CASE WHEN confidence < 65 THEN 'held' WHEN i % 7 = 0 THEN 'open' WHEN confidence + i % 31 < 88 THEN 'declined' ELSE 'fixed' END, 0, 0, 0, at FROM n;
INSERT INTO confidence_tallies SELECT '', agent, confidence_percent, state, count(*) FROM findings GROUP BY 2, 3, 4;
INSERT INTO confidence_tallies SELECT 'forge/' || repository, agent, confidence_percent, state, count(*) FROM findings GROUP BY 1, 2, 3, 4;
INSERT INTO tallies SELECT 'reviews', at / 86400000, iif(i % 41 = 0, 'failed', iif(i % 13 = 0, 'partial', 'complete')), count(*) FROM n GROUP BY 2, 3;
INSERT INTO tallies SELECT 'latency', at / 86400000, iif(i % 9 = 0, '300', iif(i % 3 = 0, '120', '60')), count(*) FROM n GROUP BY 2, 3;
INSERT INTO tallies SELECT 'spend', at / 86400000, 'cost', sum(confidence * 2000) FROM n GROUP BY 2;
INSERT INTO tallies SELECT 'agent', created_at / 86400000, agent, count(*) FROM findings WHERE state <> 'held' GROUP BY 2, 3;
INSERT INTO tallies SELECT 'bucket', created_at / 86400000, bucket, count(*) FROM findings WHERE state <> 'held' GROUP BY 2, 3;
INSERT INTO tallies SELECT 'state', created_at / 86400000, state, count(*) FROM findings WHERE state <> 'held' GROUP BY 2, 3;
INSERT INTO experiment SELECT 'forge/acme/' || name, i, i % 3, title, i * 7919 % 400 + 1, at, at + (i * 104729 % 97 + i * 7919 % 400 / 5) * 900000 FROM n;
