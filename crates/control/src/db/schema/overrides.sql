-- One client's own limits for one rule. An override that was removed stays, with no id or limits,
-- for as long as its change is in `changes`.
CREATE TABLE overrides (
    digest BLOB NOT NULL,
    rule   TEXT NOT NULL,
    id     TEXT,
    -- A JSON list of texts.
    limits TEXT,
    -- Unix milliseconds.
    until  INTEGER,
    seq    INTEGER NOT NULL,
    PRIMARY KEY (digest, rule)
) STRICT, WITHOUT ROWID;

CREATE INDEX overrides_by_seq ON overrides (seq);
CREATE INDEX overrides_by_end ON overrides (until) WHERE until IS NOT NULL;
CREATE INDEX removed_overrides ON overrides (seq) WHERE id IS NULL;

CREATE VIEW live_overrides AS
    SELECT * FROM overrides
    WHERE id IS NOT NULL AND (until IS NULL OR until > unixepoch('subsec') * 1000);
