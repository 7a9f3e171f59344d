"""Chat as functions of a render callable: assistant masks, safe content, whole-turn truncation."""
