"""Steps that rewrite a text: normalizers, and the marking of spaces."""
