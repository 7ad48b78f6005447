"""A throw-away daemon and a scripted team. The agents are scripts; every decision is the daemon's own."""
