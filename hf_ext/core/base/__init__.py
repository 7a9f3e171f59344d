"""Arrays, hash tables, memory and threads."""
