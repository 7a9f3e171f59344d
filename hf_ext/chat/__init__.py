"""Assistant masks, safe content, whole turns and streams. Rendering comes in as a function."""
