"""Where a project's files lie, and what its repository's build would add to them."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tilewright.kernels.cxx import blanked
from tilewright.ops.projects.toolkit import OUR_HEADERS
from tilewright.tiling.socs import FAMILIES, Family

_SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx", ".asc")
_FOLDER_OF_950 = "arch35"
_MOST_LEVELS = 4  # from a project up to the root of its repository
# Under that root, in CANN's operator libraries and in those that took their layout.
_COMMON_HEADERS = (
    "common/inc",
    "common/inc/op_host",
    "common/inc/op_kernel",
    "common/include",
    "common/include/kernel",
    "common/op_kernel",
    "utils/inc",
    "utils/inc/kernel",
    "include",
)
_COMMON_HOST_SOURCES = ("common/src/tiling_base/tiling_util.cpp", "common/src/op_host/tiling_util.cpp")
_NOT_FOR_TILING = re.compile(
    r"(^|/)(op_api|tests?|build)/|(^|/)aclnn_|infer_?shape|_infer\.|_proto\.|fallback"
)
_REGISTERS = re.compile(r"\b(OP_ADD|IMPL_OP_OPTILING)\b")
_SOC_NAMES = {"910B": "ascend910b", "910_93": "ascend910_93", "950": "ascend950"}


class Layout:
    def __init__(self, folder: Path, include: Sequence[Path]) -> None:
        self.folder = folder
        self._above = _up_to_root(folder)
        common = [each / name for each in self._above for name in _COMMON_HEADERS]
        self.include = [*include, *filter(Path.is_dir, common), folder, *self._above]

    def host_files(self) -> dict[tuple[Family, ...], list[Path]]:
        """Those that may define an op or tile it, by the SoCs that one build of them serves."""
        host = self.folder / "op_host"
        paths = [
            path
            for path in _sources_in(host)
            if not _NOT_FOR_TILING.search(path.relative_to(host).as_posix())
            or _REGISTERS.search(_code_of(path))
        ]
        own = {path.name: path for path in paths if path.parent == host / _FOLDER_OF_950}
        usual = [path for path in paths if path not in own.values()]
        # The 950's files add to the others, unless they define an op anew: then they replace their namesakes.
        if usual and any("OP_ADD" in _code_of(path) for path in own.values()):
            return {
                ("910B", "910_93"): usual,
                ("950",): [*own.values(), *(it for it in usual if it.name not in own)],
            }
        return {FAMILIES: paths}

    def common_host_files(self) -> list[Path]:
        """The repository's own, of which a project may need some."""
        return [*filter(Path.is_file, (each / name for each in self._above for name in _COMMON_HOST_SOURCES))]

    def kernel_headers_with(self, macro: str) -> list[Path]:
        return [path for path in sorted((self.folder / "op_kernel").rglob("*.h")) if macro in _code_of(path)]

    def kernel_file(self, stem: str, entry: str, family: Family) -> tuple[Path, str] | None:
        """The file and its entry. Builds differ in where they put a name's underscores."""

        def distance(path: Path) -> tuple[bool, bool]:
            return _letters(path.stem) != _letters(stem), (path.parent.name == _FOLDER_OF_950) != (
                family == "950"
            )

        wanted = {_letters(stem), _letters(entry)}
        paths = [
            *_sources_in(self.folder / "op_kernel"),
            *_sources_in(self.folder.parent / stem / "op_kernel"),
        ]
        paths.sort(key=distance)
        for path in paths:
            for name in re.findall(r"\b__global__\b[^;{]*?\bvoid\s+(\w+)\s*\(", _code_of(path)):
                if _letters(name) in wanted:
                    return path, name
        return next(((path, entry) for path in paths if path.stem == stem), None)

    @contextmanager
    def kernel_include(self) -> Iterator[list[Path]]:
        """CANN installs kernels side by side, so one reaches another's header as `../other/header.h`."""
        neighbours = {"inc": (self._above or [self.folder])[-1] / "common/inc/op_kernel"}
        for each in reversed(self._above):
            neighbours |= {path.parent.name: path for path in sorted(each.glob("*/*/op_kernel"))}
        neighbours |= {path.parent.name: path for path in self.folder.parent.glob("*/op_kernel")}
        with TemporaryDirectory() as installed:
            here = Path(installed, ".this/deeper")
            here.mkdir(parents=True)
            for name, path in neighbours.items():
                Path(installed, name).symlink_to(path)
            yield [OUR_HEADERS / "kernel", self.folder / "op_kernel", *self.include, here.parent, here]

    def has_auto_sync(self, op_type: str, family: Family) -> bool:
        """Whether the project's own build lets the device compiler insert syncs."""
        for each in self._above:
            with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
                listed = json.loads((each / "scripts/kernel/binary_config/ascendc_config.json").read_bytes())
                setting = {op["name"]: op.get("auto_sync", True) for op in listed}[op_type]
                # The list is for the library's own ops, and an experimental one may have the same name.
                if each == self.folder.parents[1]:
                    return bool(setting.get(_SOC_NAMES[family], True) if type(setting) is dict else setting)
        scripts = (self.folder / part / "CMakeLists.txt" for part in ("", "op_host", "op_kernel"))
        texts = (path.read_text("utf-8", "replace") for path in scripts if path.is_file())
        return not any(
            re.search(r"^[^#\n]*(--cce-auto-sync=off|AUTO_SYNC\s+false)", it, re.M) for it in texts
        )


def _code_of(path: Path) -> str:
    return blanked(path.read_text("utf-8", "replace"))


def _up_to_root(folder: Path) -> list[Path]:
    """The folders above a project that belong to its build: those with a CMakeLists.txt."""
    above = []
    for each in [folder, *folder.parents][: _MOST_LEVELS + 1]:
        if each != folder and (each / "CMakeLists.txt").is_file():
            above.append(each)
        if (each / ".git").exists():
            break
    return above


def _sources_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in _SOURCE_SUFFIXES and path.is_file())


def _letters(name: str) -> str:
    return name.replace("_", "").lower()
