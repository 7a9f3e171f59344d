"""Unigram, as in T5 and XLM-R."""
