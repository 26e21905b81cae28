"""The service's answers from an exported file, with no server."""

import os
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from tilewright.client.arrays import plain
from tilewright.formats.files import BadLine, PathOrContents
from tilewright.formats.records import read_export
from tilewright.tiling.answers import Answer, answer
from tilewright.tiling.bars import Bar, bars_on, by_scope
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Op
from tilewright.tiling.registry import find_op
from tilewright.tiling.results import Result
from tilewright.tiling.winners import Evidence, Preference, Verify, parse_request
from tilewright.tiling.workloads import Workload

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
_REMEMBERED = 4096  # answers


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
        self._remembered = lru_cache(_REMEMBERED)(self._tiling)

    def tile(self, workload: Mapping[str, Any], **options: Any) -> Answer:
        try:
            question = pickle.dumps((workload, options))  # it is quick, and tells 1 from 1.0 and True
        except (pickle.PicklingError, TypeError, AttributeError):
            question = pickle.dumps((plain(workload), plain(options)))
        op, copy = self._remembered(question)
        if op is not find_op(op.name):  # it was loaded again
            self._remembered.cache_clear()
            op, copy = self._remembered(question)
        return copy()

    def batch(self, workloads: Iterable[Mapping[str, Any]], **options: Any) -> list[Answer | Refused]:
        """In order, with the refusal in the place of each workload that cannot be served."""
        items: list[Answer | Refused] = []
        for workload in workloads:
            try:
                items.append(self.tile(workload, **options))
            except Refused as refusal:
                items.append(refusal)
        return items

    def results(self) -> Iterator[Result]:
        return (result for evidence in self._swept.values() for result in evidence.results)

    def answer(self, workload: Workload, preference: Preference, verify: Verify | None = None) -> Answer:
        evidence = self._swept.get(key := workload.key) or Evidence((), bars_on(key, self._bars))
        return answer(workload, evidence.choose(workload, preference, verify))

    def _tiling(self, question: bytes) -> tuple[Op, Callable[[], Answer]]:
        workload, options = pickle.loads(question)
        parsed, preference = parse_request(plain(workload), **plain(self._target | options))
        if preference.use == "predicted":
            raise Refused("use is 'predicted', which needs the service's timing model: ask for 'best'")
        return parsed.op, _copier(self.answer(parsed, preference))


def _copier(value: Any) -> Callable[[], Any]:
    """No caller may change another's answer, and `deepcopy` is slow."""
    items = value.items() if isinstance(value, dict) else enumerate(value)
    parts = [(key, _copier(part)) for key, part in items if isinstance(part, dict | list)]

    def copy() -> Any:
        whole = value.copy()
        for key, copy_part in parts:
            whole[key] = copy_part()
        return whole

    return copy if parts else value.copy


def _load_ops(ops: Paths, include: Paths) -> None:
    from tilewright.ops import load  # it imports NumPy, which the built-in ops do without

    load(ops, [include] if isinstance(include, str | os.PathLike) else include)
