"""Documents, streamed from files, folders and datasets."""
