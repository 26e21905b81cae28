"""What the device compiler gets of a user's kernel: their files, nearly as they are, and one of ours."""

import re
from functools import lru_cache
from itertools import pairwise

from tilewright.kernels.cpu.host_code import Source
from tilewright.kernels.cxx import blanked
from tilewright.tiling.launches import Variant

WRAPPER = "tilewright_wrapper"
Files = tuple[tuple[str, str], ...]

# Words such as `__global__ __mix__(0, 1) __aicore__ void`, and the name that follows them.
_DECLARATION = re.compile(
    r"(?:\b(?:__\w+__|inline|static|void)\b(?:\s*\([\w\s,()]*\))?[\s\\]*)+(?P<name>\w*)"
)
_CORE_TYPE = re.compile(r"\b(__vector__|__cube__|__mix__|aiv|aic|core_ratio)\b")
_CUBE_WORK = re.compile(r"\b(Mmad|Fixpipe|REGIST_MATMUL_OBJ|KERNEL_TYPE_AIC_ONLY)\b|\bMatmul(Impl)?\s*<")
_HARDWARE_SYNC = re.compile(r"\bSyncAll\s*(<[^;()]*>)?\s*\(\s*\)|\b(CrossCoreSetFlag|ffts_cross_core_sync)\b")


@lru_cache(maxsize=64)
def wrapped(variant: Variant, argument_count: int) -> Variant:
    """Host code may stay, for only the device's part of the object is kept."""
    name, is_template = entry_name(variant.entry), "<" in variant.entry
    files = _with_core_type(variant.files, name[-1])
    # The compiler defines TILING_KEY_VAR after the command line's options.
    lines = [f"#undef {macro}\n#define {macro} {value}" for macro, value in variant.defines]
    lines.append(f'#include "{files[0][0]}"')
    if is_template:
        files = tuple((file, _without_instances(text, name[-1])) for file, text in files)
        launch = f"{variant.entry}<<<1, nullptr, nullptr>>>({', '.join(['{}'] * argument_count)});"
        lines.append(
            f"namespace {_namespace_of(files, name[-1])} {{ void tilewright_instantiate() {{ {launch} }} }}"
        )
    return variant._replace(files=((f"{WRAPPER}.asc", "\n".join(lines) + "\n"), *files), defines=())


def entry_name(entry: str) -> list[str]:
    """Its namespaces and its own name, without a template's arguments."""
    return entry.partition("<")[0].strip().split("::")


def _with_core_type(files: Files, name: str) -> Files:
    """Without one, a kernel on a 950, or in a file with several, is compiled for cube cores too."""
    codes = [blanked(text) for _, text in files]
    if any(map(_CUBE_WORK.search, codes)):
        return files
    core_type = " __mix__(0, 1)" if any(map(_HARDWARE_SYNC.search, codes)) else " __vector__"
    kernels = [
        [it for it in _DECLARATION.finditer(code) if "__global__" in it[0] and "void" in it[0]]
        for code in codes
    ]
    # Where a macro makes the name, any of them may be the entry.
    is_spelt_out = any(it["name"] == name for found in kernels for it in found)
    typed = []
    for (file, text), found in zip(files, kernels, strict=True):
        untyped = (
            it for it in found if not _CORE_TYPE.search(it[0]) and (it["name"] == name or not is_spelt_out)
        )
        cuts = [
            0,
            *(it.start() + it[0].rindex("__global__") + len("__global__") for it in untyped),
            len(text),
        ]
        typed.append((file, core_type.join(text[start:end] for start, end in pairwise(cuts))))
    return tuple(typed)


def _namespace_of(files: Files, name: str) -> str:
    """As on the CPU, the entry and its arguments are looked up from there. A global one gets one of ours."""
    found = (Source(f'# 1 "source"\n{text}', "/").entry(name)[0] for _, text in files)
    return next(filter(None, found), WRAPPER)


def _without_instances(text: str, name: str) -> str:
    """Leave ours as the template's only instance, since symbols do not spell types as the author does."""
    launches = re.compile(rf"(?:::)?(?:\b\w+::)*\b{name}\s*(?:<[^;{{}}]*?>\s*)??<<<[^;]*?>>>")
    instantiations = re.compile(rf"\btemplate\s+(?=[^<\s])[^;{{}}]*\b{name}\s*[<(][^;{{}}]*;")
    return _replaced(_replaced(text, launches, "[](auto &&...) {}"), instantiations, "")


def _replaced(text: str, pattern: re.Pattern[str], new: str) -> str:
    """Only in code, not in comments or literals. Later lines keep their numbers."""
    for found in reversed([*pattern.finditer(blanked(text))]):
        text = text[: found.start()] + new + "".join(re.findall(r"\\?\n", found[0])) + text[found.end() :]
    return text
