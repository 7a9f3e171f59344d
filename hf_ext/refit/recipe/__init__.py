"""How the new rows learn."""
