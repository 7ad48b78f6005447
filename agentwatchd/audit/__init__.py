"""What the daemon would have done in past sessions, from the hosts' own transcripts."""
