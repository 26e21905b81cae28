"""Answer `POST /tiling/{op}` without entering FastAPI, which would cost as much as the tiling."""

from cachetools import LRUCache
from fastapi import FastAPI
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from tilewright.service.errors import FAILURES, problem_of
from tilewright.service.json_text import parse_body
from tilewright.service.middleware.body import BODY
from tilewright.service.routes.tilings import OpRoute, tile
from tilewright.service.tiler import Receipt, Tiler

CACHED_ANSWERS = 8192
_LONGEST_CACHED_BODY = 4096


class Shortcut:
    def __init__(self, app: FastAPI, tiler: Tiler) -> None:
        self._app, self._tiler = app, tiler
        self._routes = {route.path: route for route in app.routes if isinstance(route, OpRoute)}
        self._answers: LRUCache[object, tuple[bytes, Receipt]] = LRUCache(CACHED_ANSWERS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if BODY not in scope or not (route := self._routes.get(scope["path"])):
            return await self._app(scope, receive, send)
        scope["route"] = route  # for the metrics
        try:
            text = await self._answer(route, dict(scope["headers"]).get(b"content-type", b""), scope[BODY])
        except FAILURES as failure:
            return await problem_of(failure)(scope, receive, send)
        headers = ((b"content-type", b"application/json"), (b"content-length", b"%d" % len(text)))
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": text})

    async def _answer(self, route: OpRoute, content_type: bytes, body: bytes) -> bytes:
        question = (route.path, content_type, body)
        if seen := self._answers.get(question):
            text, receipt = seen
            if self._tiler.still_holds(receipt):
                self._tiler.count(receipt)
                return text
        answer, receipt = await tile(self._tiler, route.op, parse_body(content_type.decode("latin-1"), body))
        text = to_json(answer)
        if len(body) <= _LONGEST_CACHED_BODY:
            self._answers[question] = (text, receipt)
        return text
