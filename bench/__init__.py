"""Benchmarks of the real process through its real interfaces: `python -m bench [NAME...]`."""
