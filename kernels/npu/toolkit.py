"""The CANN installation that the environment names."""

import configparser
import os
import platform
import re
from pathlib import Path
from typing import NamedTuple

from tilewright.tiling.errors import Refused
from tilewright.tiling.socs import Soc

SET_ENV_SCRIPTS = ("/usr/local/Ascend/cann/set_env.sh", "/usr/local/Ascend/ascend-toolkit/set_env.sh")
_OLDEST = {2201: (8, 5), 3510: (9, 0)}
_RESERVED_UB_BYTES = {2201: 256, 3510: 0}  # what the vendor's tiling code keeps back


class Toolkit(NamedTuple):
    home: Path
    version: str
    operators: Path  # the operator package

    @property
    def runtime(self) -> Path:
        return self.home / "lib64" / "libascendcl.so"

    @property
    def tool_path(self) -> str:
        """Where compilers are looked for: this toolkit's own come first."""
        folders = ("bin", "tools/bisheng_compiler/bin", "compiler/ccec_compiler/bin")
        return os.pathsep.join([*(str(self.home / folder) for folder in folders), *os.get_exec_path()])

    def is_at_least(self, release: tuple[int, int]) -> bool:
        return tuple(map(int, re.findall(r"\d+", self.version))) >= release

    def require_support(self, soc: Soc) -> None:
        major, minor = _OLDEST[soc.arch]
        if not self.is_at_least((major, minor)):
            raise Refused(
                f"CANN {self.version} is too old for {soc.name}: install {major}.{minor}.0 or later"
            )

    def ub_bytes(self, soc: Soc) -> int:
        """From the platform file: the runtime's own UB attribute is a SIMT limit, and 0 on 910B."""
        path = self.home / f"{platform.machine()}-linux" / "data" / "platform_config" / f"{soc.name}.ini"
        description = configparser.ConfigParser(strict=False)
        description.read(path, encoding="utf-8")
        reserved = _RESERVED_UB_BYTES[soc.arch]
        return description.getint("AICoreSpec", "ub_size", fallback=soc.ub_bytes + reserved) - reserved


def find_toolkit() -> Toolkit:
    if not os.environ.get("ASCEND_HOME_PATH"):
        for script in filter(os.path.exists, SET_ENV_SCRIPTS):
            raise Refused(f"CANN's environment is not set: run `source {script}`, then start again")
        raise Refused(
            "no CANN, so no NPU: ASCEND_HOME_PATH is not set. On a host with an NPU, install the CANN "
            "toolkit (8.5.0 or later) and source its set_env.sh"
        )
    home = Path(os.environ["ASCEND_HOME_PATH"])
    latest = home / "opp_latest"
    operators = latest if latest.exists() else Path(os.environ.get("ASCEND_OPP_PATH") or home / "opp")
    toolkit = Toolkit(home, _version(home), operators)
    if not toolkit.runtime.exists():
        raise Refused(
            f"ASCEND_HOME_PATH is {home}, which has no lib64/{toolkit.runtime.name}: "
            "source the set_env.sh of an installed CANN toolkit"
        )
    if not toolkit.version:
        raise Refused(
            f"CANN in {home} is too old, for it has no version in share/info/runtime: install 8.5.0 or later"
        )
    return toolkit


def _version(home: Path) -> str:
    """What `aclsysGetVersionStr` reads. Building kernels must work where the runtime cannot load."""
    path = home / "share" / "info" / "runtime" / "version.info"
    found = path.exists() and re.search(r"^Version=(\S+)", path.read_text("utf-8"), re.MULTILINE)
    return found[1] if found else ""
