"""Cutting a text into chunks that fit a token limit, and counting tokens."""
