"""KB + model -> links over HTTP. It needs no Beam."""

import os
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from ipaddress import ip_address

from pipelines.service.batching import Batcher
from pipelines.terminal import say
from transforms.linking.guarding import ChildLinker
from transforms.linking.job import LinkJob
from xel_model.errors import UserError

_MAX_CONNECTIONS = 512  # with the limit on a request, this bounds the memory
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


def _bind(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise UserError(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or a small response waits 40 ms for its head
    return listener


def serve(
    job: LinkJob, host: str, port: int, *, max_bytes: int, workers: int, device: str, host_names: Sequence[str]
) -> None:
    try:
        import uvicorn

        from pipelines.service.app import build_app
    except ModuleNotFoundError as error:
        raise UserError("The server needs an extra: pip install 'xel[serve]'.") from error

    job = job.expecting_kb_languages()
    # This checks the types, the lists and the detector. It stays open, and so holds the KB's version.
    replace(job.linker, model=None).open()
    if workers > 1:  # they fill the cores already
        os.environ.setdefault("OMP_NUM_THREADS", "1")
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        listener = stack.enter_context(_bind(host, port))
        linkers = [stack.enter_context(closing(ChildLinker(job, device))) for _ in range(workers)]
        with ThreadPoolExecutor(workers) as threads:
            list(threads.map(ChildLinker.start_at_full_speed, linkers))

        address, port = listener.getsockname()[:2]
        shown = f"[{address}]" if ":" in address else address
        if ip_address(address).is_loopback:  # so that no web page can reach it under the page's own name
            host_names = [*_LOOPBACK_NAMES, host, shown, *host_names]
        else:
            say("The server has no login. Anyone who can reach this address can use it.")
        app = build_app(Batcher(linkers), job.fields.expected_langs, max_bytes, host_names or ["*"])
        say(f"Listening on http://{shown}:{port}. Ctrl-C stops it.")
        uvicorn.Server(uvicorn.Config(app, log_level="warning", limit_concurrency=_MAX_CONNECTIONS)).run([listener])
