"""From a file, as it was saved, to the sweep of it."""

from typing import Any, BinaryIO

from pydantic import ValidationError

from tilewright.db.sweeps import FileSweep
from tilewright.formats.files import PathOrContents, read_workloads
from tilewright.service.json_text import require_few_values, require_small_parts
from tilewright.tiling.errors import explain
from tilewright.tiling.workloads import MAX_WORKLOADS


def read_sweep(source: PathOrContents | BinaryIO, **options: Any) -> FileSweep:
    """`options` are the other fields of a sweep. Contents in memory are held to the limits of a body."""
    if isinstance(source, bytes):
        require_few_values(source)
    lines, workloads = map(list, zip(*read_workloads(source, MAX_WORKLOADS), strict=True))
    require_small_parts({"workloads": workloads})
    try:
        return FileSweep(**options, workloads=workloads, lines=lines)
    except ValidationError as error:
        raise explain(error) from None
