"""Serving the page to this machine alone."""

import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import gradio as gr
import uvicorn
from fastapi import FastAPI, Response
from fastapi.middleware.trustedhost import TrustedHostMiddleware

from hf_ext.playground.controls import source
from hf_ext.playground.layout import COLUMNS, build
from hf_ext.playground.shelf import Shelf
from hf_ext.playground.views import Views

HOST = "127.0.0.1"
USUAL_PORT = 7860
# Whatever a release of Gradio links to, the browser fetches nothing from anywhere else.
_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'self'"


def serve(
    models: Sequence[str], port: int | None, revision: str | None, on_ready: Callable[[str], None]
) -> None:
    """Runs until it is interrupted. `on_ready` gets the address."""
    if len(models) > COLUMNS:
        raise ValueError(f"the page has room for {COLUMNS} tokenizers, and {len(models)} were given")
    if revision is not None and not models:
        raise ValueError("a revision applies to the models that are named, and none is")
    with _listening(port) as listener, suppress(KeyboardInterrupt):
        config = uvicorn.Config(
            _application(models, revision),
            log_level="critical",
            headers=[("Content-Security-Policy", _POLICY)],
            timeout_graceful_shutdown=1,  # an open page never hangs up
        )
        on_ready(f"http://{HOST}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _listening(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listening(0)
        raise OSError(
            f"cannot listen on port {port} ({error.strerror}); choose another with --port"
        ) from None


def _without_uploads(app: Any) -> Any:
    """Gradio has several routes that store whatever file is posted to them."""

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        kinds = [value for name, value in scope.get("headers", ()) if name == b"content-type"]
        is_upload = any(b"multipart" in kind.lower() for kind in kinds)
        await (Response("The playground takes no uploads.", 403) if is_upload else app)(scope, receive, send)

    return guarded


def _application(models: Sequence[str], revision: str | None) -> FastAPI:
    """Mounted, not launched: `launch` can be told by environment variables to share the page in public."""
    page = build(models, Views(Shelf(dict.fromkeys(models, revision))))
    outer = FastAPI(openapi_url=None)
    # A web site that points its own name at this address gets no answer.
    outer.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
    outer.add_middleware(_without_uploads)
    application: FastAPI = gr.mount_gradio_app(
        outer,
        page,
        "",
        server_name=HOST,
        theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]),
        head=source("head.html"),
        footer_links=[],
        run_history=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
    )
    return application
