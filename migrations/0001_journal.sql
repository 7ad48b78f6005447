-- Events and decisions, in the order in which they took effect.
CREATE TABLE records (
    seq      INTEGER PRIMARY KEY,
    received REAL NOT NULL,      -- the daemon's clock, Unix seconds
    team     TEXT NOT NULL,      -- case-folded
    decided  INTEGER NOT NULL,   -- 1 for a decision, 0 for an event
    event_id TEXT,               -- the sender's own id
    previous INTEGER,            -- the same member's record before this one: a history that needs no index
    body     TEXT NOT NULL       -- JSON
) STRICT;

CREATE UNIQUE INDEX records_by_event_id ON records (team, event_id) WHERE event_id IS NOT NULL;
CREATE INDEX decisions_by_team ON records (team) WHERE decided;

-- Each team's state after the record `checkpoint.seq`. The empty name holds what belongs to no team.
CREATE TABLE snapshots (
    team  TEXT PRIMARY KEY,
    state BLOB NOT NULL          -- JSON
) STRICT;

CREATE TABLE checkpoint (
    only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
    seq      INTEGER NOT NULL,
    at       REAL
) STRICT;

INSERT INTO checkpoint VALUES (1, 0, NULL);

-- What is decided and not yet delivered.
CREATE TABLE outbox (
    id     TEXT PRIMARY KEY,
    kind   TEXT NOT NULL,
    team   TEXT NOT NULL,
    member TEXT,
    entry  TEXT NOT NULL         -- JSON: the message, its attempts and its lease
) STRICT;

CREATE UNIQUE INDEX one_nudge_per_member ON outbox (team, member) WHERE kind = 'nudge';
