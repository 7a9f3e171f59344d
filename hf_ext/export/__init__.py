"""Exporting a model and its tokenizer to GGUF, the file format of llama.cpp and Ollama."""
