"""The service's answers from an exported file, with no server."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from tilewright.client.arrays import plain
from tilewright.formats.files import BadLine, PathOrContents
from tilewright.formats.records import read_export
from tilewright.tiling.answers import Answer, answer
from tilewright.tiling.bars import Bar, bars_on, by_scope
from tilewright.tiling.errors import Refused
from tilewright.tiling.results import Result
from tilewright.tiling.winners import Evidence, parse_request

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class Offline:
    """Has the `tile` and `batch` of `Client`. `source` is a `jsonl` export: its path, or its contents.

    `ops` and `include` load your own ops, as `--ops` and `--include` do. Those loaded before count too.
    """

    def __init__(
        self, source: PathOrContents, *, soc: str | None = None, ops: Paths = (), include: Paths = ()
    ) -> None:
        if ops:
            _load_ops(ops, include)
        self._target = {"soc": soc} if soc else {}
        results: dict[str, list[Result]] = defaultdict(list)
        bars: dict[str, Bar] = {}
        for exported in read_export(source):
            if isinstance(exported, BadLine):
                raise exported
            if isinstance(stored := exported.stored, Result):
                results[stored.key].append(stored)
            elif stored.lifted_at or stored.id not in bars:  # the file may be several exports, joined
                bars[stored.id] = stored
        self._bars = by_scope(bars.values())
        self._swept = {key: Evidence(alike[::-1], bars_on(key, self._bars)) for key, alike in results.items()}

    def tile(self, workload: Mapping[str, Any], **options: Any) -> Answer:
        parsed, preference = parse_request(plain(workload), **plain(self._target | options))
        if preference.use == "predicted":
            raise Refused("use is 'predicted', which needs the service's timing model: ask for 'best'")
        evidence = self._swept.get(key := parsed.key) or Evidence((), bars_on(key, self._bars))
        return answer(parsed, evidence.choose(parsed, preference))

    def batch(self, workloads: Iterable[Mapping[str, Any]], **options: Any) -> list[Answer | Refused]:
        """In order, with the refusal in the place of each workload that cannot be served."""
        items: list[Answer | Refused] = []
        for workload in workloads:
            try:
                items.append(self.tile(workload, **options))
            except Refused as refusal:
                items.append(refusal)
        return items


def _load_ops(ops: Paths, include: Paths) -> None:
    from tilewright.ops import load  # it imports NumPy, which the built-in ops do without

    load(ops, [include] if isinstance(include, str | os.PathLike) else include)
