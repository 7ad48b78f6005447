"""Files that a host rewrites: reading them, watching them, and writing to its inboxes."""
