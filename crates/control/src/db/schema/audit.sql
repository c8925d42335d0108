-- Who changed what. `old_value` and `new_value` are JSON.
CREATE TABLE audit (
    id        INTEGER PRIMARY KEY,
    time      TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    user      TEXT NOT NULL,
    action    TEXT NOT NULL,
    client    TEXT,
    rule      TEXT,
    old_value TEXT,
    new_value TEXT
) STRICT;

-- Each index ends with `id`, so a filtered page needs no sort.
CREATE INDEX audit_by_client ON audit (client COLLATE NOCASE) WHERE client IS NOT NULL;
CREATE INDEX audit_by_user ON audit (user);
CREATE INDEX audit_by_action ON audit (action);
CREATE INDEX audit_by_user_and_action ON audit (user, action);
