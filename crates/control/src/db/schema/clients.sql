ALTER TABLE clients ADD COLUMN billing_start TEXT;
-- Whether it has or once had one, in which case gateways are sent its terms when it changes.
ALTER TABLE clients ADD COLUMN had_billing_start INTEGER NOT NULL DEFAULT 0;

-- The billing start that an account's clients share. One that was removed stays as NULL, for as
-- long as its change is in `changes`.
CREATE TABLE accounts (
    name          TEXT PRIMARY KEY,
    billing_start TEXT,
    seq           INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX accounts_by_seq ON accounts (seq);
CREATE INDEX removed_accounts ON accounts (seq) WHERE billing_start IS NULL;

-- One row: how many of `current_clients` have a tier. To count them would read them all.
CREATE TABLE client_count (
    count INTEGER NOT NULL
) STRICT;

INSERT INTO client_count SELECT count(*) FROM clients WHERE tier IS NOT NULL;

-- An import writes its rows in many transactions, all with its `seq`. It is pending, and they are
-- hidden, until the change `published_seq`. At most one import is pending.
CREATE TABLE imports (
    seq           INTEGER PRIMARY KEY,
    published_seq INTEGER
) STRICT;

CREATE INDEX imports_by_published_seq ON imports (published_seq);

CREATE VIEW pending_import AS SELECT seq FROM imports WHERE published_seq IS NULL;

-- The rows that the pending import has written over. They mean nothing while none is pending.
CREATE TABLE replaced_clients (
    digest            BLOB PRIMARY KEY,
    id                TEXT,
    tier              TEXT,
    account           TEXT,
    seq               INTEGER NOT NULL,
    billing_start     TEXT,
    had_billing_start INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX replaced_clients_by_seq ON replaced_clients (seq);

CREATE TABLE replaced_accounts (
    name          TEXT PRIMARY KEY,
    billing_start TEXT,
    seq           INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX replaced_accounts_by_seq ON replaced_accounts (seq);

-- The two tables as they would be without the pending import. Readers use only these.
CREATE VIEW current_clients AS
    SELECT * FROM clients WHERE seq IS NOT (SELECT seq FROM pending_import)
    UNION ALL
    SELECT * FROM replaced_clients WHERE EXISTS (SELECT seq FROM pending_import);

CREATE VIEW current_accounts AS
    SELECT * FROM accounts WHERE seq IS NOT (SELECT seq FROM pending_import)
    UNION ALL
    SELECT * FROM replaced_accounts WHERE EXISTS (SELECT seq FROM pending_import);
