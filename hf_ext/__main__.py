"""`python -m hf_ext` is the `hf-ext` command."""

from hf_ext.cli import main

main()
