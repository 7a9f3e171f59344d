"""Mean pooling: the average of a text's embedding rows."""
