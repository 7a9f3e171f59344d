"""From a word to ids: a folder for each kind of model."""
