"""The service's answers from an exported file, with no server."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from tilewright.client.arrays import plain
from tilewright.formats.files import BadLine, PathOrContents
from tilewright.formats.records import read_results
from tilewright.tiling.answers import Answer, answer
from tilewright.tiling.errors import Refused
from tilewright.tiling.results import Result
from tilewright.tiling.winners import choose, parse_request


class Offline:
    """Has the `tile` and `batch` of `Client`. `source` is a `jsonl` export: its path, or its contents."""

    def __init__(self, source: PathOrContents, *, soc: str | None = None) -> None:
        self._target = {"soc": soc} if soc else {}
        self._results: dict[str, list[Result]] = defaultdict(list)
        for exported in read_results(source):
            if isinstance(exported, BadLine):
                raise exported
            self._results[exported.result.key].append(exported.result)
        for results in self._results.values():  # the file may be several exports, joined
            results.sort(key=_finished_at, reverse=True)

    def tile(self, workload: Mapping[str, Any], **options: Any) -> Answer:
        parsed, preference = parse_request(plain(workload), **plain(self._target | options))
        if preference.use == "predicted":
            raise Refused("use is 'predicted', which needs the service's timing model: ask for 'best'")
        return answer(parsed, choose(parsed, preference, self._results.get(parsed.key, ())))

    def batch(self, workloads: Iterable[Mapping[str, Any]], **options: Any) -> list[Answer | Refused]:
        """In order, with the refusal in the place of each workload that cannot be served."""
        items: list[Answer | Refused] = []
        for workload in workloads:
            try:
                items.append(self.tile(workload, **options))
            except Refused as refusal:
                items.append(refusal)
        return items


def _finished_at(result: Result) -> float:
    return result.origin.finished_at.timestamp() if result.origin else 0
