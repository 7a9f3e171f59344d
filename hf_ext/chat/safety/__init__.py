"""Keeping a caller's text from becoming control tokens."""
