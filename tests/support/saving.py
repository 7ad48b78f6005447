from agentwatchd.core.snapshot import joined


def saved(world):
    """Every team's JSON, by key. What is unsaved stays so."""
    unsaved, world.unsaved = world.unsaved, set(world.teams)
    snapshot, world.unsaved = world.take_snapshot(), unsaved
    return dict(joined(snapshot.pieces))
