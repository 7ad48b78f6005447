"""What there is: events, decisions, remembered state and thresholds."""
