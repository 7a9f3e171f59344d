"""Fitting a model to a new language: more merges, new rows, a short training, and a report."""
