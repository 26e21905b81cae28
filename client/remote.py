"""The HTTP client."""

import json
import random
import re
import uuid
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from time import monotonic, sleep
from typing import Any, NamedTuple, Self
from urllib.parse import quote

import httpx

from tilewright.client.arrays import Fields, plain
from tilewright.tiling.answers import Answer
from tilewright.tiling.errors import Refused

CACHED_ANSWERS = 4096
_BATCH = 1000  # workloads in one request, and results in one page
_TRY_AGAIN = (429, 502, 503, 504)
_BAD_REQUEST = (404, 413, 422)
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 2.0


class ServiceError(OSError):
    """The service is out of reach, failed, or wants a token. A bad request raises `Refused` instead."""


class Sweep(NamedTuple):
    id: str
    status: str  # queued, running, done, failed or cancelled
    done: int
    total: int
    note: str | None  # such as that no worker serves the SoC

    @property
    def finished(self) -> bool:
        return self.status not in ("queued", "running")


class Client:
    """Safe to share between threads. Options, such as `kernel` or `use`, are the routes' fields."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        soc: str | None = None,
        token: str | None = None,
        timeout: float = 30.0,
        retries: int = 5,
        cache_seconds: float = 1.0,
    ) -> None:
        if token and not re.fullmatch(r"[!-~]+", token := token.strip()):  # httpx would quote it in its error
            raise Refused("token must be printable ASCII, without spaces")
        headers = {"Content-Type": "application/json"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout)
        self._target = {"soc": soc} if soc else {}
        self._retries = retries
        self._cache_seconds = cache_seconds
        self._cached_tiling = lru_cache(CACHED_ANSWERS)(self._tiling)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def tile(self, workload: Mapping[str, Any], **options: Any) -> Answer:
        fields = plain({**self._target, **options, **workload})
        if not isinstance(op := fields.get("op"), str) or not op.isidentifier():
            raise Refused(f"op is {op!r}: a workload must name its op")
        body = json.dumps({name: fields[name] for name in fields if name not in ("op", "name")})
        period = monotonic() // self._cache_seconds if self._cache_seconds else uuid.uuid4()
        answer: Answer = json.loads(self._cached_tiling(op, body, period))
        return answer

    def batch(self, workloads: Iterable[Mapping[str, Any]], **options: Any) -> list[Answer | Refused]:
        """In order, with the refusal in the place of each workload that cannot be served."""
        listed, items = plain(list(workloads)), []
        for start in range(0, len(listed), _BATCH):
            body = self._body(listed[start : start + _BATCH], options)
            items += self._request("POST", "/tilings", content=body).json()["items"]
        return [Refused(item["error"]) if "error" in item else item for item in items]

    def sweep(
        self,
        workloads: Iterable[Mapping[str, Any]],
        *,
        device: str,
        progress: Callable[[Sweep], object] = lambda sweep: None,
        **options: Any,
    ) -> list[Fields]:
        """Tune on `sim` or `npu`, wait, and return a result or an error for each workload."""
        sweep = self.wait(self.submit(workloads, device=device, **options).id, progress)
        if sweep.status == "cancelled":
            raise ServiceError(f"sweep {sweep.id} was cancelled at {sweep.done} of {sweep.total}")
        return self.results(sweep.id)

    def submit(self, workloads: Iterable[Mapping[str, Any]], *, device: str, **options: Any) -> Sweep:
        body = self._body(plain(list(workloads)), {"device": device, **options})
        # If only the reply was lost, the retry finds the same sweep by this key.
        headers = {"Idempotency-Key": str(uuid.uuid4())}
        return _sweep(self._request("POST", "/sweeps", content=body, headers=headers))

    def wait(
        self,
        sweep_id: str,
        progress: Callable[[Sweep], object] = lambda sweep: None,
        timeout: float | None = None,
    ) -> Sweep:
        """Call `progress` at each change until the sweep ends. It runs on after a `TimeoutError`."""
        started, last = monotonic(), None
        while True:
            sweep = _sweep(self._request("GET", f"/sweeps/{quote(sweep_id, safe='')}"))
            if sweep != last:
                progress(last := sweep)
            if sweep.finished:
                self._cached_tiling.cache_clear()
                return sweep
            waited = monotonic() - started
            if timeout is not None and waited >= timeout:
                raise TimeoutError(
                    f"sweep {sweep_id} is {sweep.status} after {timeout} s. {sweep.note or ''}"
                )
            sleep(min(_FIRST_PAUSE_S + waited / 10, _LONGEST_PAUSE_S))

    def cancel(self, sweep_id: str) -> Sweep:
        return _sweep(self._request("POST", f"/sweeps/{quote(sweep_id, safe='')}/cancel"))

    def results(self, sweep_id: str) -> list[Fields]:
        items: list[Fields] = []
        while True:
            query = {"sweep": sweep_id, "limit": _BATCH, "offset": len(items)}
            page = self._request("GET", "/results", params=query).json()
            items += page["items"]
            if not page["items"] or len(items) >= page["total"]:
                return items

    def export(self, format: str = "jsonl", **options: str) -> bytes:
        """The contents of the file. A warning tells why it holds no results."""
        response = self._request("GET", "/export", params={**self._target, "format": format, **options})
        if warning := response.headers.get("Tilewright-Warning"):
            warnings.warn(warning, stacklevel=2)
        return response.content

    def _tiling(self, op: str, body: str, period: object) -> bytes:
        """`period` only ages the cache. Bytes are cached, so that no caller can change another's answer."""
        return self._request("POST", f"/tiling/{op}", content=body).content

    def _body(self, workloads: list[Fields], options: Fields) -> str:
        return json.dumps({**plain(self._target | options), "workloads": workloads})

    def _request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        """Each route that this client calls may safely be called twice."""
        for attempt in range(self._retries + 1):
            if attempt:
                sleep(min(_FIRST_PAUSE_S * 2**attempt, _LONGEST_PAUSE_S) * random.uniform(0.5, 1))
            try:
                response = self._http.request(method, path, **arguments)
            except httpx.TransportError as error:
                cause = f"{type(error).__name__}: {error}"
                continue
            if response.is_success:
                return response
            if response.status_code in _BAD_REQUEST:
                raise Refused(_detail(response))
            cause = f"{response.status_code} {_detail(response)}"
            if response.status_code not in _TRY_AGAIN:
                break
        raise ServiceError(f"{method} {path} at {self._http.base_url.netloc.decode()} failed: {cause}")


def _sweep(response: httpx.Response) -> Sweep:
    fields = response.json()
    return Sweep(*map(fields.get, Sweep._fields))


def _detail(response: httpx.Response) -> str:
    try:
        return str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):  # a proxy's page
        return response.reason_phrase
