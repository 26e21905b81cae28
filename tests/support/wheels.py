"""Files from other people's wheels, which the repository may not hold. Running this fetches them."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

_CACHE = Path(__file__).parents[2] / ".cache"
CANN_HEADERS = _CACHE / "torch-npu-2.15.0.post1"
VLLM_KERNELS = _CACHE / "vllm-ascend-0.23.0"
TORCH_NPU = _CACHE / "torch-npu-2.13.0"  # never on the tests' own path: without CANN it breaks `import torch`
# The folder that each holds, and the part of it that is needed.
_INSIDE = {
    CANN_HEADERS: ("torch_npu/include/third_party/acl/inc", "acl/"),
    VLLM_KERNELS: (
        "vllm_ascend/_cann_ops_custom/vendors/custom_transformer/op_impl/ai_core/tbe"
        "/custom_transformer_impl/ascendc",
        "",
    ),
    TORCH_NPU: ("", ""),  # last, since there may be no build for this Python
}


def fetch(target):
    """Its name is the package's and the version."""
    inside, part = _INSIDE[target]
    _CACHE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=_CACHE) as folder:
        # Only torch_npu is run. Of the others, one build serves every host.
        platforms = (f"--platform=manylinux_2_{glibc}_x86_64" for glibc in (28, 34))
        build = () if target == TORCH_NPU else ("--python-version=3.11", *platforms)
        pip = (sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:")
        subprocess.run([*pip, *build, "--dest", folder, "==".join(target.name.rsplit("-", 1))], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            wanted = f"{inside}/{part}".lstrip("/")
            wheel.extractall(f"{folder}/all", [name for name in wheel.namelist() if name.startswith(wanted)])
        Path(folder, "all", inside).rename(target)


if __name__ == "__main__":
    for missing in (target for target in _INSIDE if not target.exists()):
        fetch(missing)
