"""Finding the vendor's binaries, and compiling ours."""

import json
import shutil

import pytest

from support.standin.host import PAD_DTYPES
from tilewright.kernels.builder import build
from tilewright.kernels.npu.arguments import pack
from tilewright.kernels.npu.binaries import find_binary
from tilewright.kernels.npu.compiler import DeviceCompiler
from tilewright.kernels.npu.toolkit import find_toolkit
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.registry import find_op


@pytest.fixture
def host(standin):
    return standin("Ascend910B2")


def pad_binary(host, dtype="float16", key=221):
    find_binary.cache_clear()
    return find_binary(
        find_toolkit(), host.soc, find_op("circular_pad").kernels[0], Tiling(key, 1, b""), dtype
    )


def test_the_binary_is_the_dtypes_own(host):
    assert [json.loads(pad_binary(host, dtype).image[4:])["dtype"] for dtype in PAD_DTYPES] == [*PAD_DTYPES]
    host.edit_descriptions(supportInfo={"inputs": [{"dtype": "complex64"}]})
    with pytest.raises(Refused, match="no CircularPad binary with tiling key 221 for float16"):
        pad_binary(host)
    host.edit_descriptions(supportInfo={"inputs": [{"dtype": "int16", "dtype_match_mode": "DtypeByte"}]})
    assert pad_binary(host).doubt is None
    with pytest.raises(Refused, match="for float32"):
        pad_binary(host, "float32")


def test_the_latest_operator_package_comes_first(host):
    (host.home / "opp").rename(host.home / "opp_latest")
    assert 221 in pad_binary(host).keys


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (
            {"kernelList": [{"kernelName": "CircularPad_01_1221"}]},
            "no CircularPad binary with tiling key 221",
        ),
        ({"sha256": "0" * 64}, "does not match its recorded SHA-256"),
        ({"debugOptions": "printf"}, "debug build"),
        ({"parameters": [None, {"init_value": 0}]}, "needs a buffer cleared"),
        ({"supportInfo": {}}, "cannot be read"),
    ],
)
def test_an_unfit_binary_is_refused(host, fields, cause):
    host.edit_descriptions(**fields)
    with pytest.raises(Refused, match=cause):
        pad_binary(host)


def test_a_tiling_must_fit_its_binary(host):
    host.edit_descriptions(opParaSize=112)
    binary = pad_binary(host)
    assert "may have changed the struct" in binary.doubt
    with pytest.raises(Refused, match=r"has 120 bytes.*at most 112"):
        pack(binary, Tiling(221, 1, bytes(120)), ["tiling"])
    with pytest.raises(Refused, match="no tiling key 223"):
        pack(binary, Tiling(223, 1, bytes(8)), ["tiling"])


def test_a_missing_package_is_named(host):
    shutil.rmtree(host.kernels / "ascend910b")
    with pytest.raises(Refused, match="install Ascend-cann-910b-ops again"):
        pad_binary(host)
    shutil.rmtree(host.kernels)
    with pytest.raises(Refused, match=r"operator package is missing.*Install Ascend-cann-910b-ops 9.0.0"):
        pad_binary(host)


@pytest.fixture
def source(host, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return find_op("clamp").kernels[0].code.variant(Tiling(0, 1, b""), host.soc.arch)


def compile_source(toolkit, variant):
    return build(DeviceCompiler(toolkit), variant).read_bytes()


def with_text(variant, text):
    return variant._replace(files=((variant.files[0][0], text),))


def test_a_build_is_cached_by_source_flags_and_cann_version(host, source):
    host.write_program("bin/bisheng", f"echo >> {host.home}/standin/compiled; printf '\\n\\177ELF' > \"$4\"")
    toolkit = find_toolkit()
    builds = [
        (toolkit, source),
        (toolkit, with_text(source, source.files[0][1] + "\n")),
        (toolkit, source._replace(arch=3510)),
        (toolkit._replace(version="9.1.0"), source),
    ]
    assert {compile_source(*each) for each in builds * 2} == {b"\x7fELF"}
    assert host.get("compiled") == "\n" * len(builds)


def test_a_failed_build_shows_why_and_is_not_cached(host, source, monkeypatch):
    with pytest.raises(Refused, match=r"(?s)`bisheng -c .* failed:.*this line is broken"):
        compile_source(find_toolkit(), with_text(source, "#error this line is broken\n#include <stop>"))
    host.write_program("bin/bisheng", 'echo "no device section" > "$4"')
    for _ in range(2):
        with pytest.raises(Refused, match="left no device binary"):
            compile_source(find_toolkit(), source)
    host.write_program("bin/bisheng", "echo \"fatal error: 'cstdint' file not found\"; exit 1")
    with pytest.raises(Refused, match=r"install g\+\+"):
        compile_source(find_toolkit(), source)
    (host.home / "bin/bisheng").unlink()
    monkeypatch.setenv("PATH", str(host.home / "driver"))
    with pytest.raises(Refused, match="bisheng is neither in"):
        compile_source(find_toolkit(), source)
