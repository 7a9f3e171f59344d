"""Byte pair encoding: the algorithm in plain Python (`twin`), and the C core that runs it fast."""
