"""The supervision rules: no I/O, no clock, no async. Start reading at `world.World`."""
