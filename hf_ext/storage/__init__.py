"""Folders and the Hub: reading, saving, downloading and uploading."""
