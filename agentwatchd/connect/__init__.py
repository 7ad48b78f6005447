"""Connecting a host: a recipe says what its settings need, and the rest applies, checks and undoes that."""
