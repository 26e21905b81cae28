"""The kernel binaries of CANN's operator package. Custom packages may have other structs, and are ignored."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tilewright.kernels.npu import acl as abi
from tilewright.kernels.npu.calls import Binary
from tilewright.kernels.npu.toolkit import Toolkit
from tilewright.tiling.arithmetic import round_up
from tilewright.tiling.dtypes import BITS, dtype_name
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Kernel
from tilewright.tiling.socs import Soc

_FOLDERS = {"910B": "ascend910b", "910_93": "ascend910_93", "950": "ascend950"}
_PACKAGES = {"910B": "Ascend-cann-910b-ops", "910_93": "Ascend-cann-A3-ops", "950": "Ascend-cann-950-ops"}
_MAGIC = {
    "RT_DEV_BINARY_MAGIC_ELF": abi.RT_BINARY_MAGIC_ELF_AICORE,
    "RT_DEV_BINARY_MAGIC_ELF_AICUBE": abi.RT_BINARY_MAGIC_ELF_CUBE_CORE,
    "RT_DEV_BINARY_MAGIC_ELF_AIVEC": abi.RT_BINARY_MAGIC_ELF_VECTOR_CORE,
    "FFTS_BINARY_MAGIC_ELF_MIX_AIC": abi.RT_BINARY_MAGIC_ELF_VECTOR_CORE,
    "FFTS_BINARY_MAGIC_ELF_MIX_AIV": abi.RT_BINARY_MAGIC_ELF_VECTOR_CORE,
}
_DEBUG_POINTER_BYTES = 8  # which the vendor's build adds to the largest struct

Description = dict[str, Any]  # the JSON file beside a binary


def vendor_binary(
    toolkit: Toolkit, soc: Soc, kernel: Kernel[Any, Any], op_type: str, key: int, dtype: str | None
) -> Binary:
    """The binary that has this key. The key alone picks the code that runs, so `dtype` may be unknown."""
    try:
        for path in _descriptions(toolkit, soc, op_type):
            description = json.loads(path.read_bytes())
            if key in _keys(description) and (dtype is None or _takes(description, dtype)):
                return _read(path, description, kernel, soc)
    except (OSError, json.JSONDecodeError, LookupError) as error:
        raise Refused(
            f"the {op_type} files in {toolkit.operators} cannot be read ({type(error).__name__}: {error}): "
            f"install {_PACKAGES[soc.family]} again"
        ) from None
    raise Refused(
        f"CANN {toolkit.version} has no {op_type} binary with tiling key {key} for {dtype or soc.name}: "
        'ask for "kernel": "tilewright"'
    )


def _descriptions(toolkit: Toolkit, soc: Soc, op_type: str) -> Iterator[Path]:
    root, folder = toolkit.operators / "built-in/op_impl/ai_core/tbe/kernel", _FOLDERS[soc.family]
    # Split packages have one more folder, which the paths in their index leave out.
    for part in ("ops_math", ""):
        index = root / "config" / folder / part / "binary_info_config.json"
        if index.exists() and (listed := json.loads(index.read_bytes()).get(op_type)):
            for binary in listed["binaryList"]:
                first, *rest = Path(binary.get("jsonPath") or binary["binPath"]).with_suffix(".json").parts
                yield root.joinpath(first, part, *rest)
            return
    raise Refused(
        f"the operator package is missing: {toolkit.operators} has no {op_type} for {folder}. "
        f'Install {_PACKAGES[soc.family]} {toolkit.version}, or ask for "kernel": "tilewright"'
    )


def _keys(description: Description) -> frozenset[int]:
    suffixes = (entry["kernelName"].rpartition("_")[2] for entry in description.get("kernelList", ()))
    return frozenset(int(suffix) for suffix in suffixes if suffix.isdecimal())


def _takes(description: Description, dtype: str) -> bool:
    data = description["supportInfo"]["inputs"][0]
    with suppress(Refused):  # a type that we do not know
        built_for = dtype_name(data["dtype"])
        by_width = data.get("dtype_match_mode") == "DtypeByte"
        return built_for == dtype or (by_width and BITS[built_for] == BITS[dtype])
    return False


def _read(path: Path, description: Description, kernel: Kernel[Any, Any], soc: Soc) -> Binary:
    path = path.with_suffix(".o")
    image = path.read_bytes()
    sha256 = hashlib.sha256(image).hexdigest()
    if sha256 != description["sha256"]:
        raise Refused(f"{path} does not match its recorded SHA-256: install {_PACKAGES[soc.family]} again")
    if description.get("debugOptions"):
        raise Refused(f"{path} is a debug build, which needs a debug buffer: install a release build")
    if any(description.get("parameters", ())):
        raise Refused(f'{path} needs a buffer cleared before each launch: ask for "kernel": "tilewright"')
    capacity, largest = description["opParaSize"], max(struct.size for struct in kernel.structs)
    doubt = None
    if not largest <= capacity - _DEBUG_POINTER_BYTES <= round_up(largest, 8):
        doubt = (
            f"{path.name} has an opParaSize of {capacity}, not {largest + _DEBUG_POINTER_BYTES}: "
            "this CANN release may have changed the struct"
        )
    syncs = description.get("intercoreSync") == 1 or description.get("coreType") == "MIX"
    magic = _MAGIC[description.get("magic", "RT_DEV_BINARY_MAGIC_ELF")]
    keys = _keys(description)
    return Binary(
        kernel.entry.name, image, sha256, magic, capacity, keys, syncs and soc.arch == 2201, doubt=doubt
    )
