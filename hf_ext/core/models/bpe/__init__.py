"""Byte pair encoding."""
