-- A checkpoint is written over several commits, and counts once `checkpoint.generation` has reached it.
-- A team's state is the JSON that its rows of the latest such generation make together, in order of `part`.
-- It is empty for a team that is gone.
ALTER TABLE snapshots RENAME TO whole_snapshots;

CREATE TABLE snapshots (
    part       INTEGER PRIMARY KEY,
    team       TEXT NOT NULL,    -- the empty name holds what belongs to no team
    generation INTEGER NOT NULL,
    state      BLOB NOT NULL
) STRICT;

CREATE INDEX snapshots_by_team ON snapshots (team, generation);

INSERT INTO snapshots SELECT NULL, team, 0, state FROM whole_snapshots ORDER BY rowid;
DROP TABLE whole_snapshots;

ALTER TABLE checkpoint ADD COLUMN generation INTEGER NOT NULL DEFAULT 0;
