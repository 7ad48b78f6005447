"""Teams that live in files: watching them, mirroring their tasks, and writing to their inboxes."""
