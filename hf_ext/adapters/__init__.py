"""One module for each library whose private names or quirks we depend on."""
