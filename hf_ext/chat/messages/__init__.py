"""What a caller passes, made into what a template can read."""
