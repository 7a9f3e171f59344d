"""Cutting documents into chunks that fit a model."""
