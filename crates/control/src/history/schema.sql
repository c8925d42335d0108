-- How many requests had each outcome, in buckets of `step` seconds that start at `time`.
-- bucket.rs numbers the lists. An empty client, rule or policy stands for all, or for none.
CREATE TABLE counts (
    step INTEGER NOT NULL,
    list INTEGER NOT NULL,
    time INTEGER NOT NULL,
    client TEXT NOT NULL,
    rule TEXT NOT NULL,
    policy TEXT NOT NULL,
    outcome INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (step, list, time, client, rule, policy, outcome)
) STRICT, WITHOUT ROWID;

-- The last time in each hour that a client had nearly exhausted a rule's limit.
CREATE TABLE low_limits (
    hour INTEGER NOT NULL,
    client TEXT NOT NULL,
    rule TEXT NOT NULL,
    time INTEGER NOT NULL,
    capacity INTEGER NOT NULL,
    remaining INTEGER NOT NULL,
    PRIMARY KEY (hour, client, rule)
) STRICT, WITHOUT ROWID;
