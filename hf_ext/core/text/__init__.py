"""From a text to words: added tokens, normalizers and splitting."""
