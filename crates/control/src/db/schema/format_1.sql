-- The last changes, so that a gateway can be sent only what it lacks.
CREATE TABLE changes (
    seq  INTEGER PRIMARY KEY,
    mark INTEGER NOT NULL UNIQUE
) STRICT;

CREATE TABLE versions (
    version       INTEGER PRIMARY KEY,
    mark          INTEGER NOT NULL,
    created_at    TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    restored_from INTEGER,
    text          TEXT NOT NULL
) STRICT;

-- A removed client stays, with no id or tier, for as long as its change is in `changes`.
CREATE TABLE clients (
    digest  BLOB PRIMARY KEY,
    id      TEXT,
    tier    TEXT,
    account TEXT,
    seq     INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX clients_by_seq ON clients (seq);
CREATE INDEX removed_clients ON clients (seq) WHERE tier IS NULL;
