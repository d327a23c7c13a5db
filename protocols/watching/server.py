"""The live view in a browser: a server for this computer alone."""

import re
import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from pydantic import ValidationError
from starlette import requests
from starlette.concurrency import run_in_threadpool
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from perceptlab.protocols.cohorts.loading import BUILT_IN
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.watching.controls import MOST_SENT
from perceptlab.protocols.watching.replay import Replay
from perceptlab.protocols.watching.watch import Request, Watch
from perceptlab.stimuli import label_font

FRONT_END = Path(__file__).with_name("templates")
POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; font-src 'self'; img-src data:; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)
HEADERS = {"Content-Security-Policy": POLICY, "Referrer-Policy": "same-origin"}
HEADERS |= {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
FILES = {"/view.js": "text/javascript", "/page.js": "text/javascript", "/view.css": "text/css"}
LONGEST_WAIT = 2  # seconds, after which a page that waits for a new view asks again


class Server:
    """Serves one `Watch` on a `port` of the loopback address. Port 0 is any that is free."""

    def __init__(self, replay: Replay, port: int) -> None:
        self._socket = socket.create_server(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._token, port = secrets.token_urlsafe(24), self._socket.getsockname()[1]
        self._hosts = f"127.0.0.1:{port}", f"localhost:{port}"
        self.address = f"http://{self._hosts[0]}/?token={self._token}"
        self._changed, self._version, self._view = threading.Condition(), 0, "{}"
        self.watch = Watch(replay, self._publish)

    def _publish(self, view: str) -> None:
        with self._changed:
            self._version, self._view = self._version + 1, view
            self._changed.notify_all()

    def _next_view(self, known: str) -> Response:
        with self._changed:
            self._changed.wait_for(lambda: str(self._version) != known, LONGEST_WAIT)
            return PlainTextResponse(self._view, headers={"Version": str(self._version)})

    async def _answer(self, request: requests.Request) -> Response:
        host, path = request.headers.get("host"), request.scope["path"]
        is_own = request.headers.get("origin", f"http://{host}") == f"http://{host}"
        token = request.query_params.get("token", "").encode()
        has_token = secrets.compare_digest(token, self._token.encode())
        if not (host in self._hosts and is_own and has_token):
            return PlainTextResponse("Open the whole address that perceptlab watch printed.", 403)
        if request.method == "POST":
            length = request.headers.get("content-length", "")
            is_announced = length.isdecimal() and "transfer-encoding" not in request.headers
            if not is_announced or int(length) > MOST_SENT:
                return PlainTextResponse("That is too large to send.", 413)
            try:
                self.watch.send(Request.model_validate_json(await request.body()))
            except ValidationError:
                return PlainTextResponse("That is no request of the live view.", 400)
            return Response(status_code=204)
        if path == "/view":
            return await run_in_threadpool(self._next_view, request.query_params.get("after", ""))
        if path in FILES:
            return FileResponse(FRONT_END / path[1:], media_type=FILES[path])
        if path == "/font":
            return FileResponse(label_font())
        page = (FRONT_END / "page.html").read_text("utf-8").replace("TOKEN", self._token)
        return HTMLResponse(page) if path == "/" else PlainTextResponse("Not found.", 404)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._answer(requests.Request(scope, receive))
        response.headers.update(HEADERS)
        await response(scope, receive, send)

    def link_in(self, folder: Path) -> str:
        """A file that leads to the page. Other users could read a token on a command line."""
        link = folder / "watch.html"
        link.write_text(f'<meta http-equiv="refresh" content="0; url={self.address}">', "utf-8")
        return link.as_uri()

    def run(self, opens_browser: bool = False) -> None:
        """Serve until Ctrl+C, or until the watch is sent None."""
        config = uvicorn.Config(self, ws="none", lifespan="off", log_config=None, access_log=False)
        web = uvicorn.Server(config)
        thread = threading.Thread(target=web.run, args=([self._socket],), daemon=True)
        thread.start()
        private = tempfile.TemporaryDirectory()
        if opens_browser:  # which, if it runs in the terminal, returns only when it is closed
            link = self.link_in(Path(private.name))
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        try:
            self.watch.begin()
            self.watch.serve()
        finally:
            private.cleanup()
            web.should_exit = True
            self._publish(self._view)  # ends the pages' waits
            thread.join()


def _anchored(value: object) -> object:
    """Paths become absolute, so that the downloaded script runs from any folder."""
    if isinstance(value, dict):  # a setting may name the file of a rule
        return {name: _anchored(part) for name, part in value.items()}
    is_code = isinstance(value, str) and re.fullmatch(r".*\.py(:.+)?", value)
    return str(Path(str(value)).absolute()) if is_code or isinstance(value, Path) else value


def watch_in_browser(
    protocol: str, options: Mapping[str, Any], port: int, opens_browser: bool
) -> None:
    """Serve the first participant of a `protocol`, under the `options` of `run`, until Ctrl+C."""
    if len(options.get("conditions", ())) > 1:
        raise ProtocolError("The view shows one condition. Give --condition once.")
    is_path = protocol not in BUILT_IN and Path(protocol).exists()
    given = {name: _anchored(value) for name, value in options.items() if value}
    server = Server(Replay(str(Path(protocol).absolute()) if is_path else protocol, given), port)
    print(f"The live view is at {server.address}\nPress Ctrl+C to end it.", flush=True)
    with suppress(KeyboardInterrupt):
        server.run(opens_browser)
