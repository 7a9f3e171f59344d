"""transformers' own server, on our tokenizer."""

from typing import Any

from transformers.cli.serve import Serve

from hf_ext.tokenizer.auto import override_auto_tokenizer


class Server(Serve):
    """Run `transformers serve` on hf-ext's tokenizer, which keeps what clients send as text."""

    def run(self, *arguments: Any, **options: Any) -> None:
        # Here, because with --api-server-count each server is a new process that starts in this method.
        override_auto_tokenizer()
        super().run(*arguments, **options)
