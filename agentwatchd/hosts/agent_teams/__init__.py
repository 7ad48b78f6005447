"""Agent Teams AI: its team directories are mirrored, and nudges go to its inboxes."""
