import json
import subprocess
import sys
import tracemalloc

import pytest

from support.op_files import FOLDER, op_file, scale_in
from support.server import environment, run_cli
from tilewright.kernels.cases import Case
from tilewright.ops import load
from tilewright.ops.knobs import MAX_PROPOSALS
from tilewright.tiling.answers import answer, tiling_in
from tilewright.tiling.errors import Mistake, Refused
from tilewright.tiling.launches import ByValue
from tilewright.tiling.winners import Preference, choose
from tilewright.tiling.workloads import parse_workload

SOC = "Ascend910B2"
PLAIN = """
def tensors(self): return {"y": Out([8], "float32")}
def launch(self, soc): return Launch(1, ["y"])
"""


def scale(n=65536, **fields):
    return parse_workload({"op": "scale", "n": n, **fields}, soc=SOC)


def mine(**fields):
    return parse_workload({"op": "mine", **fields}, soc=SOC)


def version(path):
    return load(path)[0].kernels[0].entry


def test_the_defaults_of_launch_give_the_default_tiling():
    load(FOLDER / "scale.py")
    plan = scale().plan()
    assert plan.knobs.to_json() == {"cores": 8, "tile": 256, "depth": 2}
    assert (plan.tiling.block_dim, plan.tiling.constants) == (8, (("BUFFER_NUM", "2"),))
    n, tile = (ByValue("uint32", value.to_bytes(4, "little"), 4) for value in (65536, 256))
    assert plan.tiling.arguments == ("x", "y", n, tile)


def test_every_accepted_combination_is_a_candidate_even_if_only_a_constant_differs():
    load(FOLDER / "scale.py")
    wanted = {
        (cores, tile, depth)
        for cores in range(1, 49)
        for tile in (256, 2048, 8192)
        for depth in (1, 2)
        if 65536 % (cores * tile) == 0
    }
    plans = scale().candidates()
    assert {tuple(plan.knobs.to_json().values()) for plan in plans} == wanted
    assert len({plan.tiling.digest() for plan in plans}) == len(wanted)


def test_the_author_sees_the_capped_soc():
    load(FOLDER / "scale.py")
    assert max(plan.tiling.block_dim for plan in scale(cores=20).candidates()) == 16


@pytest.mark.parametrize(
    ("knobs", "message"),
    [
        ({"tile": 512}, "knobs.tile is 512: here it can be one of 256, 2048, 8192"),
        ({"cores": 49}, "from 1 to 48"),
        ({"cores": True}, "knobs.cores is True"),
        ({"depth": True}, "knobs.depth is True"),
        ({"cores": "8"}, "knobs.cores is '8'"),
        ({"cores": 3}, "n must be a multiple of cores times tile"),
    ],
)
def test_a_request_chooses_only_among_the_listed_values(knobs, message):
    load(FOLDER / "scale.py")
    with pytest.raises(Refused, match=message) as refusal:
        scale().plan(knobs)
    assert not isinstance(refusal.value, Mistake)


def test_an_answer_gives_its_tiling_back(tmp_path):
    body = """
    def tensors(self): return {"x": In(3, np.float16), "y": InOut([2, 4], "bf16")}
    def launch(self, soc):
        pair = np.zeros((), np.dtype([("a", "u2"), ("b", "u8")], align=True))
        arguments = ["y", None, np.float32(0.5), b"abcd", pair, "workspace", "tiling", "x"]
        return Launch(3, arguments, {"N": -1}, b"12", 7, 64, entry="kernel<half, 2>")
    """
    load(op_file(tmp_path, body, "int kernel = N;"))
    choice = choose(mine(), Preference())
    given = json.loads(json.dumps(answer(mine(), choice)))
    assert tiling_in(given) == choice.plan.tiling
    assert given["arguments"][0] == {"kind": "inout", "name": "y", "dtype": "bfloat16", "shape": [2, 4]}
    assert [argument.get("alignment") for argument in given["arguments"][2:5]] == [4, None, 8]


def test_knobs_and_fields_may_have_any_name_and_case(tmp_path):
    body = """
    copy: int = 1
    model_config: str = "a"
    def tensors(self): return {"y": Out([self.copy], "float32")}
    def knobs(self, soc): return {"baseM": np.array([1, 2]), "json": [0.5, "x"]}
    def launch(self, soc, baseM=None, json=0.5): return Launch(baseM or 9, ["y"])
    """
    load(op_file(tmp_path, body))
    assert mine().plan().tiling.block_dim == 9
    assert mine(copy=2).plan({"baseM": 2}).knobs.to_json() == {"baseM": 2, "json": 0.5}
    assert parse_workload(mine(copy=2, model_config="b").to_json()).key == mine(copy=2, model_config="b").key


def test_every_field_is_validated_and_makes_the_key(tmp_path):
    fields = """
a: list[int] = []
b: tuple[int, ...] = ()
dtype: Literal["float16", "float32"] = "float16"
eps: float = 1e-6
flag: bool = False
bias: int | None = None
pair: tuple[str, float] = ("", 0)
"""
    load(op_file(tmp_path, fields + PLAIN))
    changes = [{"a": [1]}, {"b": [1]}, {"dtype": "float32"}, {"eps": 1}, {"flag": True}, {"bias": 0}, {}]
    changes += [{"pair": ["a", 0]}, {"a": [1] * 200}, {"a": [1] * 199 + [2]}]
    assert len({mine(**change).key for change in changes}) == len(changes)
    assert mine(eps=1).key == mine(eps=1.0).key
    assert mine(eps=1e-6).key == mine().key
    for bad in ({"a": [1.5]}, {"dtype": "int8"}, {"eps": "1"}, {"flag": 1}, {"a": [1] * 1025}, {"c": 1}):
        with pytest.raises(Refused, match=next(iter(bad))):
            mine(**bad)


def test_an_edit_of_the_source_an_include_or_the_op_file_is_a_new_version(tmp_path):
    include = [("using namespace", '#include "deep/a.h"\nusing namespace')]
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/a.h").write_text('#include "b.h"')
    (tmp_path / "deep/b.h").write_text("// one")
    first = version(scale_in(tmp_path, source_edits=include))
    (tmp_path / "deep/b.h").write_text("// two")
    second = version(scale_in(tmp_path, source_edits=include))
    third = version(scale_in(tmp_path, ("2 * x", "x + x"), source_edits=include))
    fourth = version(scale_in(tmp_path, source_edits=[*include, ("half(2)", "half(3)")]))
    assert len({entry.version for entry in (first, second, third, fourth)}) == 4
    assert first.source_version != second.source_version == third.source_version != fourth.source_version


def test_the_version_is_the_same_elsewhere_and_as_windows_saves_it(tmp_path):
    for name in ("scale.py", "scale.cpp"):
        text = (FOLDER / name).read_bytes()
        (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    ours, theirs = (
        run_cli("tile", "scale", '{"n": 4096}', "--soc", SOC, "--ops", it) for it in (FOLDER, tmp_path)
    )
    assert json.loads(ours.stdout) == json.loads(theirs.stdout)


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("def knobs(self, soc):", "def knobs(self, soc)", "def knobs", "SyntaxError"),
        ("import numpy as np", "import no_such_module", "import no_such", "ModuleNotFoundError"),
        ("import numpy as np", "raise SystemExit(3)", "raise SystemExit", "SystemExit"),
        ("if self.n %", "if 1 // 0 or self.n %", "1 // 0", "ZeroDivisionError"),
        *[
            ("n: int", f"n: int\n    {name}: int = 1", name, "clashes")
            for name in ("kernel", "count", "cache")
        ],
        ("n: int", "n: dict", "n: dict", "the field n holds dict"),
        ("n: int", 'n: int = "a"', "n: int", "the default of n"),
        ('"depth": [1, 2]', '"deep": [1, 2]', "def knobs", "'deep', which launch lacks"),
        ('"depth": [1, 2]', '"depth": 2', "def knobs", "must be a list"),
        ("cores=8,", "cores,", "def launch", "needs a default"),
        ('["x", "y", np', '["z", "y", np', "def launch", "the tensor 'z'"),
        ("np.uint32(tile)", "tile", "return Launch", "NumPy scalar"),
        ('"BUFFER_NUM"', '"BUFFERS"', "def launch", "never mentions the constant BUFFERS"),
        (": depth}", ': "1; evil()"}', "return Launch", "a number or an identifier"),
        ("scale.cpp", "gone.cpp", "@tunable", "gone.cpp does not exist"),
        ('"scale_custom"', '"a(); b"', "@tunable", "must be a kernel's name"),
        ("def launch", "def lunch", "@tunable", "needs a method launch"),
        ('Out([self.n], "float16")', 'Out([self.n], "flat16")', "flat16", "unsupported dtype"),
        ('{"y": 2 * x}', '{"z": 2 * x}', "def reference", "the keys y"),
        ("2 * x", "x.nothing", "x.nothing", "AttributeError"),
        ('"float16"), "y"', '"float16", data=lambda rng: rng.nothing), "y"', "rng.nothing", "AttributeError"),
    ],
)
def test_a_mistake_names_its_file_and_line(tmp_path, old, new, line, cause):
    path = scale_in(tmp_path, (old, new))
    number = next(number for number, text in enumerate(path.read_text().splitlines(), 1) if line in text)
    with pytest.raises(Mistake) as mistake:
        load(path)
        scale().plan()
        Case(scale()).before("y")
    assert str(mistake.value).startswith(f"{path}, line {number}: ")
    assert cause in str(mistake.value)


def test_a_taken_name_is_a_mistake_and_replaces_nothing(tmp_path):
    with pytest.raises(Mistake, match=r"scale.py, line \d+: the name clamp is taken"):
        load(scale_in(tmp_path, ("class Scale", "class Clamp")))
    load(FOLDER / "scale.py")
    with pytest.raises(Mistake, match=f"taken by an op of {FOLDER}"):
        load(scale_in(tmp_path))
    assert parse_workload({"op": "clamp", "dtype": "int32", "shape": [1], "min": 0}, soc=SOC)


def test_a_command_tells_a_mistake_in_one_line(tmp_path):
    path = scale_in(tmp_path, ("if self.n %", "if 1 // 0 or self.n %"))
    told = run_cli("tile", "scale", '{"n": 4096}', "--soc", SOC, env={"TILEWRIGHT_OPS": str(path)})
    assert (told.returncode, told.stderr.count("\n")) == (1, 1)
    assert told.stderr.startswith(f"error: {path}, line ")


def test_a_folder_stands_for_its_op_files_and_runs_no_other_script(tmp_path):
    (tmp_path / "helper.py").write_text("TILES = [256, 512]")
    (tmp_path / "setup.py").write_text("raise SystemExit")
    scale_in(
        tmp_path, ("[256, 2048, 8192]", "TILES"), ("import numpy", "from helper import TILES\nimport numpy")
    )
    op_file(tmp_path, PLAIN)
    assert [op.name for op in load(tmp_path)] == ["mine", "scale"]
    assert scale().plan({"tile": 512})
    for path, cause in (("helper.py", "holds no op"), ("scale.cpp", "neither"), ("gone", "do not exist")):
        with pytest.raises(Refused, match=cause):
            load(tmp_path / path)


def test_an_installed_package_brings_its_ops(tmp_path):
    scale_in(tmp_path)
    (info := tmp_path / "theirs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[tilewright.ops]\nany = scale\n")
    told = run_cli("tile", "scale", '{"n": 4096}', "--soc", SOC, env={"PYTHONPATH": str(tmp_path)})
    assert json.loads(told.stdout)["block_dim"] == 8


def test_a_built_in_default_loads_no_numpy():
    code = (
        "import sys; from tilewright.tiling.workloads import parse_workload\n"
        "parse_workload(dict(op='clamp', soc='Ascend910B2', dtype='int32', shape=[9], min=0)).plan()\n"
        "assert 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-P", "-c", code], env=environment(), check=True)


def test_a_huge_space_gives_a_bounded_number_of_candidates(tmp_path):
    body = """
    def tensors(self): return {"y": Out([8], "float32")}
    def knobs(self, soc): return {"a": range(1 << 20), "b": range(1 << 20), "c": range(100)}
    def launch(self, soc, a=0, b=0, c=0): return Launch(1, ["y", np.int32(a), np.int32(b), np.int32(c)])
    """
    load(op_file(tmp_path, body))
    tracemalloc.start()
    count, (_, peak) = len(mine().candidates()), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert MAX_PROPOSALS <= count < MAX_PROPOSALS + 100
    assert peak < 20e6
