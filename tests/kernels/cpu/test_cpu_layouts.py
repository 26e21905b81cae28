"""The runner's gathers, sorts and transposes put each element where the vendor's pages say."""

import numpy as np
import pytest

from support.cpu import needs_compiler
from support.statements import TYPES, Statements

pytestmark = needs_compiler
FLOATS = ("half", "float")
WORDS = "y.template ReinterpretCast<uint32_t>()"


def typed(code):
    return {name: (name, name, code) for name in FLOATS}


def compacting(pattern):
    strides = "GatherMaskParams(p[3], p[4], p[5], p[6])"
    return typed(f"GatherMask(z, x, {pattern}, p[1], p[2], {strides}, p[0]); z.SetValue(2047, float(p[0]))")


FIXED, BY_BITS = compacting("uint8_t(p[0])"), compacting(WORDS)
GATHER = typed(f"Gather(z, x, {WORDS}, 0, p, 2, 9)")
INDICES = typed("CreateVecIndex(z, T(5), p, 2, 2, 16)")
SORT32 = typed(f"Sort32(z, x, {WORDS}, p[0])")
SORT = typed(
    f"""auto pairs = x[GetSortLen<T>(512)], scores = x; Concat(scores, x, x, 0);
    Sort<T, true>(pairs, scores, {WORDS}, y[GetSortOffset<T>(512)], p[0]);
    Extract(z, z.template ReinterpretCast<uint32_t>()[1024], pairs, p[0])"""
)
LISTS = """const uint16_t lengths[] = {uint16_t(p[0]), uint16_t(p[1]), uint16_t(p[2]), uint16_t(p[3])};
    MrgSortSrcList<T> lists(x, x[2 * p[0]], x[2 * (p[0] + p[1])], x[2 * (p[0] + p[1] + p[2])]);"""
MERGE = ("float", "float", f"{LISTS} MrgSort(z, lists, MrgSort4Info(lengths, false, p[4], p[5]))")
MERGE_IN_PLACE = ("float", "float", f"{LISTS} MrgSort(x, lists, MrgSort4Info(lengths, false, 3, 1))")
MERGE_SOME = (
    "float",
    "float",
    f"""{LISTS} uint32_t taken[4]; MrgSort<T, true>(z, lists, lengths, taken, 15, 1);
    for (int i = 0; i < 4; ++i) z.SetValue(2000 + i, taken[i])""",
)
ROWS = "[16], from[16]; for (int i = 0; i < 16; ++i) to[i] = {}, from[i] = {};"
TRANSPOSES = [
    "Transpose(z, x)",
    f"LocalTensor<T> to{ROWS.format('z[16 * i]', 'x[16 * i]')} TransDataTo5HD(to, from, {{}})",
    f"""using Row = T *; Row to{ROWS.format("Row(z[16 * i].GetPhyAddr())", "Row(x[16 * i].GetPhyAddr())")}
    TransDataTo5HDImpl(to, from, {{}})""",
]
UNPAD = (
    "float",
    "float",
    "struct { uint32_t srcHeight = 3, srcWidth = 16; } shape; UnPad(z, x, {0, 3}, shape)",
)

statements = Statements(
    *(each[name] for each in (FIXED, BY_BITS, GATHER, INDICES, SORT32, SORT) for name in FLOATS),
    *(MERGE, MERGE_IN_PLACE, MERGE_SOME, UNPAD),
    *(("half", "half", code) for code in TRANSPOSES),
)
each_float = pytest.mark.parametrize("name", FLOATS)


def ramp(name):
    return np.arange(1, 2049).astype(TYPES[name])


def bits_of(words):
    return np.unpackbits(np.asarray(words).view(np.uint8), bitorder="little").astype(bool)


def assert_kept(z, wanted):
    assert list(z[: len(wanted) + 1]) == [*wanted, 0]
    assert z[2047] == len(wanted)


@each_float
@pytest.mark.parametrize(
    ("number", "first", "step"), [(1, 0, 2), (2, 1, 2), (3, 0, 4), (4, 1, 4), (5, 2, 4), (6, 3, 4), (7, 0, 1)]
)
def test_a_fixed_pattern_keeps_its_elements(name, number, first, step):
    x = ramp(name)
    z = statements(FIXED[name], x, p=[number, False, 0, 1, 3, 8, 0])
    assert_kept(z, x[: 3 * 256 // x.itemsize][first::step])


@each_float
def test_a_pattern_of_bits_follows_counts_and_strides(name):
    x, words = ramp(name), np.random.default_rng(0).integers(0, 1 << 32, 16, np.uint32)
    blocks = x.reshape(-1, 32 // x.itemsize)
    wanted = [blocks[20 * at :: 2].ravel()[:70][bits_of(words[8 * at :])[:70]] for at in range(2)]
    assert_kept(statements(BY_BITS[name], x, words, p=[0, True, 70, 2, 2, 20, 1]), np.concatenate(wanted))


def test_only_a_pattern_of_bits_needs_data_to_trace():
    fixed, by_bits = (
        statements.run(each["float"], p=[1, True, 70, 1, 2, 9, 0], computes=False)[0]
        for each in (FIXED, BY_BITS)
    )
    assert (fixed.needs_data, by_bits.needs_data) == (False, True)


def test_keeping_more_than_fits_is_found():
    outcome, _ = statements.run(FIXED["float"], p=[7, False, 0, 1, 65, 0, 0])
    assert "bounds" in [problem.kind for problem in outcome.problems]


def test_unpad_drops_the_end_of_each_row():
    x = ramp("float")
    assert list(statements(UNPAD, x)[:40]) == [*x[:48].reshape(3, 16)[:, :13].ravel(), 0]


MASK = np.array([0xF0F0_0000_FFFF_0A01, 0x8000_0000_0000_0003], np.uint64)


@each_float
def test_gather_follows_its_mask(name):
    x = ramp(name)
    lanes = 256 // x.itemsize
    picks = np.random.default_rng(0).integers(0, len(x), (2, lanes), np.uint32)
    z = statements(GATHER[name], x, picks.ravel() * np.uint32(x.itemsize), p=MASK)
    got = z[: 2 * lanes * 9 // 8].reshape(2, -1)
    assert (got[:, :lanes] == x[picks] * bits_of(MASK)[:lanes]).all()
    assert not got[:, lanes:].any()


@each_float
def test_indices_count_the_lanes_that_the_mask_skips(name):
    z = statements(INDICES[name], p=MASK)
    lanes = 256 // z.itemsize
    got = z[: 4 * lanes].reshape(16, 2, -1)
    assert (got[:, 0].ravel() == (5 + np.arange(2 * lanes)) * np.tile(bits_of(MASK)[:lanes], 2)).all()
    assert not got[:, 1].any()


def scores(name, count):
    """With many ties."""
    return np.random.default_rng(count).integers(-9, 9, count).astype(TYPES[name])


def pairs(score, index):
    layout = np.dtype({"names": ["score", "index"], "formats": [score.dtype, "u4"], "offsets": [0, 4]})
    both = np.zeros(len(score), layout)
    both["score"], both["index"] = score, index
    return both


def descending(both):
    return both[np.argsort(-both["score"], kind="stable")]


@each_float
def test_sort32_sorts_each_32_apart_and_keeps_ties_in_order(name):
    both = pairs(scores(name, 96), np.arange(96) + 7)
    z = statements(SORT32[name], both["score"].copy(), both["index"].copy(), p=[3])
    assert (
        z.view(both.dtype)[:96].reshape(3, 32) == [descending(part) for part in both.reshape(3, 32)]
    ).all()


@each_float
@pytest.mark.parametrize("repeats", [1, 5, 16])
def test_a_full_sort_agrees_with_numpy(name, repeats):
    x = scores(name, 32 * repeats)
    z = statements(SORT[name], x, np.arange(len(x), dtype=np.uint32), p=[repeats])
    order = np.argsort(-x, kind="stable")
    assert (z[: len(x)] == x[order]).all()
    assert (z.view(np.uint32)[1024:][: len(x)] == order).all()


def sorted_lists(lengths):
    both = pairs(scores("float", sum(lengths)), np.arange(sum(lengths)))
    return np.concatenate([descending(part) for part in np.split(both, np.cumsum(lengths))])


@pytest.mark.parametrize(
    ("lengths", "lists", "repeats"), [([5, 9, 3, 3], 2, 1), ([7, 0, 30, 3], 3, 1), ([8, 8, 8, 8], 4, 3)]
)
def test_a_merge_agrees_with_numpy(lengths, lists, repeats):
    x, total = sorted_lists(lengths * repeats), sum(lengths[:lists])
    z = statements(MERGE, x, p=[*lengths, 2**lists - 1, repeats])
    wanted = np.concatenate([descending(x[at * total :][:total]) for at in range(repeats)])
    assert (z.view(x.dtype)[: len(wanted)] == wanted).all()
    assert not z[2 * len(wanted) :].any()


def test_a_merge_can_stop_at_the_end_of_a_list():
    x = pairs(np.float32([9, 5, 1, 8, 6, 7, 2, 4, 3]), np.arange(9))
    z = statements(MERGE_SOME, x, p=[3, 2, 2, 2])
    assert list(z[:10:2]) == [9, 8, 7, 6, 0]
    assert list(z[2000:2004]) == [1, 2, 1, 0]


def test_a_merge_cannot_work_in_place():
    outcome, _ = statements.run(MERGE_IN_PLACE, p=[8, 8, 0, 0])
    assert [problem.text for problem in outcome.problems] == ["the target of MrgSort overlaps its list 1"]


@pytest.mark.parametrize("code", TRANSPOSES)
def test_each_form_of_a_transpose_agrees_with_numpy(code):
    x = ramp("half")[:256]
    assert (statements(("half", "half", code), x)[:256].reshape(16, 16) == x.reshape(16, 16).T).all()
