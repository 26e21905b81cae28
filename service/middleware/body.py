"""Read a request's body, and refuse it as soon as it is too large."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tilewright.service.errors import problem
from tilewright.service.json_text import MAX_PART_BYTES

MAX_BODY_BYTES = MAX_PART_BYTES
MAX_LIST_BODY_BYTES = 1 << 24
_TAKE_LISTS = ("/tilings", "/sweeps")
BODY = "tilewright.body"  # in the scope


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        limit = MAX_LIST_BODY_BYTES if scope["path"].startswith(_TAKE_LISTS) else MAX_BODY_BYTES
        declared = int(dict(scope["headers"]).get(b"content-length", 0))
        body, more = bytearray(), declared <= limit
        while more and len(body) <= limit:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            more = message.get("more_body", False)
        if declared > limit or len(body) > limit:
            advice = "; `tilewright tune` reads larger files" * (scope["path"] == "/sweeps/file")
            refusal = problem(413, f"the body is too large: the limit on this route is {limit} bytes{advice}")
            return await refusal(scope, receive, send)
        scope[BODY] = bytes(body)
        body.clear()  # or a large one would be held twice
        unread = [{"type": "http.request", "body": scope[BODY]}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, receive_again, send)
