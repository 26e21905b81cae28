"""From a user's source to the device compiler, and from its binary to an argument block."""

import ctypes
import subprocess

import pytest
from hypothesis import given
from hypothesis.strategies import booleans, lists, sampled_from

from support.standin.elf import CUBE, MIXED_UNDER_CUBE, MIXED_UNDER_VECTOR, VECTOR, elf, records
from tilewright.kernels.npu.arguments import pack
from tilewright.kernels.npu.calls import Binary
from tilewright.kernels.npu.elf import find_function
from tilewright.kernels.npu.wrapping import entry_name, wrapped
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import ByValue, Tiling, Variant

BINARY = Binary("add", b"", "", 0)


def copy_of(source, entry="add"):
    return wrapped(Variant((("source.h", source),), entry, 2201), 1).files[1][1]


@pytest.mark.parametrize(
    "source",
    [
        'extern "C" __global__@ __aicore__ void add(GM_ADDR x) {}',
        "__aicore__ __global__@ /* __vector__ */ void\nadd(GM_ADDR x);",
        "__global__ __aicore__ void other() {} __global__@ __aicore__ void add() {}  // __global__ void add",
        "#define MAKE(T) __global__@ __aicore__ \\\n void a##T() {}\nMAKE(dd)",
        "#define __global__ inline\n__global__ void inner() {}\n#undef __global__\n__global__@ void add() {}",
        "__mix__(0, 1) __global__ __aicore__ void add() { SyncAll(); }",
        "__attribute__((aiv)) __global__ __aicore__ void add() {}",
        "__global__ __aicore__ void add() { Mmad(c, a, b, shape); }",
        "__global__@ __aicore__ void add() { SyncAll(flags, scratch); }  // SyncAll()",
    ],
)
def test_only_an_entry_that_names_no_core_type_gets_one(source):
    assert copy_of(source.replace("@", "")) == source.replace("@", " __vector__")


@pytest.mark.parametrize("call", ["SyncAll()", "AscendC::SyncAll<true>( )", "CrossCoreSetFlag<0, PIPE_V>(1)"])
def test_a_hardware_sync_needs_the_mixed_type(call):
    assert "__global__ __mix__(0, 1) __aicore__" in copy_of(f"__global__ __aicore__ void add() {{ {call}; }}")


def test_a_template_keeps_only_our_instance_and_its_line_numbers():
    source = """\
        namespace ops { template <class T> __global__ __vector__ void add(T *x) {} }
        template __global__ __vector__ void ops::add<int>(
            int *x);
        #define RUN(T) if (x) ops::add<Pair<T, T>><<<8, \\
            nullptr, stream>>>(x); else ::ops::add<<<1, nullptr, stream>>>(x)
        void run() { add_more<int><<<1, nullptr, stream>>>(x); }"""
    lines = [line.strip() for line in copy_of(source, "ops::add<half>").splitlines()]
    assert lines[0] == source.splitlines()[0].strip() and lines[5] == source.splitlines()[5].strip()
    assert lines[1:5] == [
        "",
        "",
        "#define RUN(T) if (x) [](auto &&...) {}\\",
        "(x); else [](auto &&...) {}(x)",
    ]


def test_a_template_is_named_from_within_its_namespace():
    source = "#include <a>\nnamespace a { namespace b { template <class T> __global__ void add(T x) {} } }"
    wrapper = wrapped(Variant((("source.h", source),), "add<Shape>", 2201), 2).files[0][1]
    assert (
        "namespace a::b { void tilewright_instantiate() { add<Shape><<<1, nullptr, nullptr>>>({}, {});"
        in wrapper
    )


@pytest.fixture(scope="module")
def symbols(tmp_path_factory):
    """As a real compiler spells them."""
    source = """
        extern "C" void plain() {}
        struct Shape {};
        void add(Shape, char *) {}
        void add_more(Shape) {}
        namespace ops::v2 { template <class T, int N> void sum(T *) {} template void sum<Shape, 3>(Shape *); }
        void twice(int) {}
        void twice(long) {}
    """
    path = tmp_path_factory.mktemp("symbols") / "kernels.o"
    subprocess.run(["g++", "-std=c++17", "-c", "-xc++", "-", "-o", path], input=source.encode(), check=True)
    return subprocess.check_output(["nm", "--defined-only", path], text=True).split()[2::3]


def test_the_entrys_symbol_is_found_among_others(symbols):
    image = elf(dict.fromkeys(symbols, records(VECTOR)))
    for entry, symbol in {
        "plain": "plain",
        "add": "_Z3add5ShapePc",
        "ops::v2::sum<Shape, 3>": "_ZN3ops2v23sumI5ShapeLi3EEEvPT_",
        "sum <Shape, 3>": "_ZN3ops2v23sumI5ShapeLi3EEEvPT_",
    }.items():
        assert find_function(image, entry_name(entry)).symbol == symbol
    for entry, cause in {"twice": "_Z5twicei, _Z5twicel$", "Shape": "plain", "v1::sum<int>": "plain"}.items():
        with pytest.raises(Refused, match=f"no single kernel.*{cause}"):
            find_function(image, entry_name(entry))
    with pytest.raises(Refused, match="no ELF file"):
        find_function(image[:100], ["plain"])


def test_only_vector_kernels_are_taken():
    synced = find_function(elf({"add_mix_aiv": records(MIXED_UNDER_VECTOR, [(0, 8), (8, 2)])}), ["add"])
    assert (synced.symbol, synced.syncs_cores, synced.parameters) == ("add", True, ((0, 8), (8, 2)))
    for kernels in ({"add": CUBE}, dict.fromkeys(("add_mix_aiv", "add_mix_aic"), MIXED_UNDER_CUBE)):
        with pytest.raises(Refused, match="cube or mixed"):
            find_function(elf({symbol: records(kind) for symbol, kind in kernels.items()}), ["add"])


@given(lists(sampled_from([1, 2, 4, 8, None]), min_size=1, max_size=9), booleans())
def test_arguments_lie_as_in_a_struct_whose_members_take_four_bytes_or_more(widths, takes_sync_address):
    members = [ctypes.c_uint64] * takes_sync_address
    members += [ctypes.c_uint64 if width in (8, None) else ctypes.c_uint32 for width in widths]
    fields = [(f"member{number}", member) for number, member in enumerate(members)]
    values = [0] * takes_sync_address + [number if width else 0 for number, width in enumerate(widths, 1)]
    wanted = bytes(type("Block", (ctypes.Structure,), {"_fields_": fields})(*values))
    arguments = [w and ByValue("int", n.to_bytes(w, "little"), w) for n, w in enumerate(widths, 1)]
    block = pack(BINARY._replace(takes_sync_address=takes_sync_address), Tiling(0, 1, b""), arguments).block
    assert block == wanted.ljust(-(-len(wanted) // 8) * 8 + 8, b"\0")


def test_a_structs_place_is_never_guessed():
    count, tiling = ByValue("uint32", b"\1\0\0\0", 4), Tiling(0, 1, b"")
    assert pack(BINARY, tiling, [count, ByValue(None, b"\2" * 12, None)]).block[4:16] == b"\2" * 12
    unclear = [count, ByValue(None, b"\2" * 8, None)]
    with pytest.raises(Refused, match="argument 2 is a struct whose place depends on its alignment"):
        pack(BINARY, tiling, unclear)
    assert pack(BINARY._replace(parameters=((0, 4), (4, 8))), tiling, unclear).block[4:12] == b"\2" * 8
    with pytest.raises(Refused, match="takes 1 arguments, but the launch has 2"):
        pack(BINARY._replace(parameters=((0, 4),)), tiling, unclear)
