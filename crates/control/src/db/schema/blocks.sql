-- A block on a client, an account, an address or a network. One that was removed stays, with only
-- its digest and network, for as long as its change is in `changes`.
CREATE TABLE blocks (
    digest     BLOB PRIMARY KEY,
    network    TEXT,
    id         TEXT,
    -- Times are Unix milliseconds.
    until      INTEGER,
    reason     TEXT,
    created_by TEXT,
    created_at INTEGER,
    seq        INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX blocks_by_seq ON blocks (seq);
CREATE INDEX blocks_by_end ON blocks (until) WHERE until IS NOT NULL;
CREATE INDEX removed_blocks ON blocks (seq) WHERE id IS NULL;

CREATE VIEW live_blocks AS
    SELECT * FROM blocks
    WHERE id IS NOT NULL AND (until IS NULL OR until > unixepoch('subsec') * 1000);
