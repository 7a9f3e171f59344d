"""The C core, its Python wrappers, and a readable twin of each algorithm."""
