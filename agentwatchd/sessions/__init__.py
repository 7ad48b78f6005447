"""What every host shares. Adapters report, and this layer interprets. Start at `tracker.Tracker`."""
