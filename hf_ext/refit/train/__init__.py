"""Training new rows: the loop, its budget and its checkpoints, and running the model for it."""
