"""From knobs to a tiling of the vendor's CircularPad kernel. Knobs left open follow the vendor's rule."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from math import gcd
from typing import Literal

from pydantic import Field, StrictBool

from tilewright.tiling.arithmetic import UB_BLOCK, deal_evenly, divisors, round_up
from tilewright.tiling.builtin.circular_pad.cann_structs import (
    BUFFER_BYTES,
    DTYPES,
    KEY_OF,
    STRUCT,
    TEMPLATES,
    Template,
    staged_widths,
)
from tilewright.tiling.builtin.circular_pad.request import CircularPad, PadAxis, Volumes
from tilewright.tiling.dtypes import WIDTH, require_dtype
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Knobs, Plan
from tilewright.tiling.socs import SYSTEM_WORKSPACE_BYTES, Platform
from tilewright.tiling.values import Positive

View = Literal["plain", "rows", "slab", "merge", "width"]
_VIEW_NEEDS = {
    "rows": "only left and right pads",
    "slab": "either no depth pad or no height pad",
    "merge": "no height pad",
    "width": "no width pad",
}
_TRY_OURS = 'ask for "kernel": "tilewright"'


class CircularPadKnobs(Knobs):
    view: View | None = Field(None, description="Another grouping of the axes that moves the same bytes")
    piece: Positive | None = Field(
        None, description="A plane's rows in `rows` and `slab`; a row's length in `width`"
    )
    template: Template | None = None
    cores: Positive | None = None
    tight_workspace: StrictBool | None = Field(None, description="Ask only for the workspace that is used")


def plan(request: CircularPad, platform: Platform, knobs: CircularPadKnobs) -> Plan:
    require_dtype(request.dtype, DTYPES, f"the cann kernel ({_TRY_OURS} for the others)")
    if platform.ub_bytes < platform.soc.ub_bytes:
        raise Refused(
            f"ub_bytes is {platform.ub_bytes}, but the cann kernel always takes all of UB; {_TRY_OURS}"
        )
    if knobs.view or knobs.template or knobs.piece:
        return _plan(request, platform, knobs)
    # Where the vendor's own choice is unsafe, the first description that is safe repairs it.
    with suppress(_Unsafe):
        return _plan(request, platform, knobs)
    for repair in _repairs(request):
        with suppress(_Unsafe):
            rest = {"cores": knobs.cores, "tight_workspace": knobs.tight_workspace is not False}
            return _plan(request, platform, repair.model_copy(update=rest))._replace(repaired=True)
    raise Refused(
        f"no safe tiling on the cann kernel for shape {list(request.shape)} "
        f"and pad {list(request.pad)}; {_TRY_OURS}"
    )


def proposals(request: CircularPad, platform: Platform) -> Iterator[CircularPadKnobs]:
    volumes, element_bytes = request.volumes, WIDTH[request.dtype]
    core_counts = sorted(
        {platform.cores, *(cores for cores in (32, 24, 16, 8, 4, 2, 1) if cores < platform.cores)}
    )
    for view, unit in _views(volumes).items():
        pieces: set[int | None] = {None}
        if unit:
            most = _most_in_buffer(view, volumes, element_bytes)
            # Pieces that fill a buffer or part of one, and rows that share out evenly over the cores.
            bounds = [most, most // 2, most // 4, most // 16]
            if view == "rows":
                bounds += [unit // cores // turns for cores in core_counts for turns in (1, 4)]
            pieces = {*_largest_divisors(unit, bounds)}
        for piece in sorted(pieces, key=lambda piece: piece or 0):
            units = _regroup(volumes, view, piece).batch
            for cores in sorted({min(cores, units) for cores in core_counts}):
                for template in TEMPLATES:
                    yield CircularPadKnobs(
                        view=view, piece=piece, template=template, cores=cores, tight_workspace=True
                    )


class _Unsafe(Refused):
    """The kernel would go wrong on this description, though another may do."""


def _views(volumes: Volumes) -> dict[View, int | None]:
    """The views that apply, each with the number that its `piece` must divide."""
    batch, depth, height, width = volumes
    views: dict[View, int | None] = {"plain": None}
    if not (depth.padded or height.padded):
        views["rows"] = batch * height.size
    if not height.padded:
        views["merge"] = None
    if not (depth.padded and height.padded):
        views["slab"] = gcd(*_tall_axis(volumes))
    if not width.padded:
        views["width"] = gcd(*height) * width.size
    return views


def _tall_axis(volumes: Volumes) -> PadAxis:
    """Depth and height as one axis of rows, when at most one of them is padded."""
    return volumes.height if volumes.height.padded else volumes.depth.scaled(volumes.height.size)


def _regroup(volumes: Volumes, view: View, piece: int | None) -> Volumes:
    views = {"plain": None} if view == "plain" else _views(volumes)
    if view not in views:
        raise Refused(
            f"knobs.view is {view!r}, which needs {_VIEW_NEEDS[view]}: "
            f"here it must be {' or '.join(map(repr, views))}"
        )
    batch, depth, height, width = volumes
    if (unit := views[view]) is None:
        if piece is not None:
            raise Refused(f"knobs.piece is {piece}, but the {view} view has no pieces: leave it out")
        return volumes if view == "plain" else Volumes(batch, PadAxis(1), _tall_axis(volumes), width)
    if piece is None or unit % piece:
        raise Refused(f"knobs.piece is {piece}: the {view} view needs a divisor of {unit}")
    if view == "rows":
        return Volumes(unit // piece, depth, PadAxis(piece), width)
    if view == "slab":
        return Volumes(batch, _tall_axis(volumes).scaled(1, piece), PadAxis(piece), width)
    return Volumes(batch, depth, height.scaled(width.size, piece), PadAxis(piece))


def _most_in_buffer(view: View, volumes: Volumes, element_bytes: int) -> int:
    return BUFFER_BYTES // (
        element_bytes if view == "width" else round_up(volumes.width.output * element_bytes)
    )


def _largest_divisors(number: int, bounds: list[int]) -> list[int]:
    found = divisors(number)
    return [found[bisect_right(found, max(bound, 1)) - 1] for bound in bounds]


def _repairs(request: CircularPad) -> Iterator[CircularPadKnobs]:
    for view, unit in _views(request.volumes).items():
        most = _most_in_buffer(view, request.volumes, WIDTH[request.dtype])
        piece = _largest_divisors(unit, [most])[0] if unit else None
        yield from (CircularPadKnobs(view=view, piece=piece, template=template) for template in TEMPLATES)


def _plan(request: CircularPad, platform: Platform, knobs: CircularPadKnobs) -> Plan:
    element_bytes, view = WIDTH[request.dtype], knobs.view or "plain"
    batch, depth, height, width = volumes = _regroup(request.volumes, view, knobs.piece)
    plane_bytes = height.kept * round_up(width.output * element_bytes)
    template = knobs.template or ("small" if plane_bytes < platform.ub_bytes // 2 else "big")
    left, middle, right = staged_widths(template, width, element_bytes)
    if template == "big":
        _require_big(volumes, left, right, element_bytes)
    elif plane_bytes > BUFFER_BYTES:
        raise _Unsafe(
            f"knobs.template is 'small', but a plane takes {plane_bytes} of {BUFFER_BYTES} bytes: "
            "ask for 'big', or for a view with smaller planes"
        )
    planes = batch * depth.size
    if planes >= 1 << 31 or width.size * element_bytes >= 1 << 32:
        raise _Unsafe("the kernel counts planes in 31 bits, and the bytes between rows in 32")

    if knobs.tight_workspace:
        slot = height.kept * (left + middle + right) if width.lead or width.trail else 0
    else:
        # The vendor sizes a strip that is wider than the row by its pad, even a negative one.
        cropped = template == "big" and width.size * element_bytes < UB_BLOCK
        slot = height.kept * (width.before + width.after if cropped else left + middle + right)
        if slot < 0:
            raise _Unsafe(
                "knobs.tight_workspace is false, but the vendor's workspace size is negative here: "
                "it must be true"
            )
    workspace = SYSTEM_WORKSPACE_BYTES + planes * slot * (element_bytes if knobs.tight_workspace else 4)

    if knobs.cores and knobs.cores > platform.cores:
        raise Refused(f"knobs.cores is {knobs.cores}: it must be from 1 to {platform.cores}")
    cores = min(knobs.cores or platform.cores, batch)
    # With fewer units than cores the vendor calls them all the remainder.
    share, rest = divmod(batch, cores if cores < batch else platform.cores)
    deep = depth.padded or view == "slab"
    # The 2D kernels ignore these two, which the vendor fills from the shape all the same.
    shown = depth if deep or view != "plain" else PadAxis((0, 0, *request.shape)[-3])
    data = STRUCT.pack(
        {
            "inputH": height.size,
            "inputW": width.size,
            "outputH": height.output,
            "outputW": width.output,
            "left": width.before,
            "right": width.after,
            "top": height.before,
            "bottom": height.after,
            "front": depth.before,
            "back": depth.after,
            "inputL": shown.size,
            "outputL": shown.output,
            "perCoreTaskNum": share * depth.size,
            "tailTaskNum": rest * depth.size,
            "workspaceLen": slot,
        }
    )
    settled = CircularPadKnobs(
        view=view,
        piece=knobs.piece,
        template=template,
        cores=cores,
        tight_workspace=bool(knobs.tight_workspace),
    )
    return Plan(
        Tiling(KEY_OF[request.dtype, deep, template], cores, data, workspace),
        settled,
        STRUCT,
        deal_evenly(batch, cores),
        {"ping": BUFFER_BYTES, "pong": BUFFER_BYTES},
    )


def _require_big(volumes: Volumes, left: int, right: int, element_bytes: int) -> None:
    """`left` and `right` are the widths of the strips that go through the workspace."""
    height, width = volumes.height, volumes.width
    has_strips = bool(width.lead or width.trail)
    stored_left, stored_right = (left if width.lead else 0), (right if width.trail else 0)
    moved = (
        max(left, right) if has_strips else 0,
        width.kept if width.output > stored_left + stored_right else 0,
        width.output if height.lead or height.trail else 0,
    )
    for breaks, what in (
        (has_strips and not (left and right), "divide by zero on an empty strip"),
        (max(stored_left, stored_right) > width.output, "store a strip that is wider than a row"),
        (stored_left > width.kept and height.before >= 0, "read before the input"),
        (stored_right > width.kept and height.after >= 0, "read past the input"),
        (max(moved) * element_bytes > BUFFER_BYTES, f"move a row of more than {BUFFER_BYTES} bytes"),
    ):
        if breaks:
            raise _Unsafe(
                f"knobs.template is 'big', which here would {what}: ask for 'small', or for another view"
            )
