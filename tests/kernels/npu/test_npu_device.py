"""The npu device on the stand-in runtime: right before fast, timing, and faults."""

import subprocess
import sys
from pathlib import Path
from statistics import median

import pytest

from support.server import eventually
from support.standin.chip import true_us
from tilewright.kernels.device import Failure, Timing
from tilewright.kernels.npu import hold
from tilewright.kernels.npu.device import Npu, parse_index
from tilewright.kernels.npu.errors import OutOfService
from tilewright.kernels.npu.occupancy import processes_on
from tilewright.kernels.semantics import program_of
from tilewright.tiling.errors import Refused
from tilewright.tiling.results import Setup
from tilewright.tiling.workloads import parse_workload

A2, A5 = "Ascend910B2", "Ascend950PR_9599"
REPLAY_US = 50  # what the stand-in adds to each replay of a batch
COPY = {
    "op": "view_copy",
    "soc": A5,
    "dtype": "fp16",
    "dst": {"size": [8, 16, 128], "stride": [4096, 128, 1]},
}
PAD = {"op": "circular_pad", "soc": A2, "dtype": "float16", "shape": [4, 30, 40], "pad": [1, 2, 3, 4]}


def measure(npu, fields, number=0, cache="warm", **options):
    workload = parse_workload(fields)
    return npu.measure(workload, workload.candidates()[number].tiling, cache, **options)


def truth(fields, cache="warm"):
    workload = parse_workload(fields)
    tiling = workload.plan().tiling
    return true_us(program_of(workload, tiling), tiling, workload.platform.soc, cache)


@pytest.mark.parametrize(
    ("soc", "cores", "ub_bytes"), [(A2, 48, 196352), ("Ascend910_9372", 40, 196352), (A5, 72, 253952)]
)
def test_discovery_and_teardown(standin, soc, cores, ub_bytes):
    host = standin(soc, cann_version="9.1.0-beta.3")
    with Npu(1) as npu:
        assert npu.info == (
            1,
            soc,
            cores,
            ub_bytes,
            1 << 18,
            1 << 30,
            1 << 30,
            False,
            "9.1.0-beta.3",
            "25.5.0",
        )
        workload = parse_workload(COPY if soc == A5 else PAD | {"soc": soc})
        setup = npu.setup(workload, "cold")
        assert isinstance(npu.measure(workload, workload.plan().tiling, "cold"), Timing)
    assert len(setup.binary_hash) == 64
    assert setup == Setup(
        device="npu",
        cache="cold",
        kernel_version=workload.kernel.entry.version,
        cann_version="9.1.0-beta.3",
        driver_version="25.5.0",
        binary_hash=setup.binary_hash,
    )
    assert host.get("finalized") is not None


def test_device_names():
    assert [parse_index(name) for name in ("npu", "npu:0", " NPU:12 ")] == [0, 0, 12]
    for name in ("sim", "npu:", "npu:-1", "npu:1.5", "npu:" + "9" * 5000, "cuda:0"):
        with pytest.raises(Refused, match="npu:N"):
            parse_index(name)


def test_times_are_the_devices_own_in_each_cache_mode(standin):
    host = standin(A5)
    assert truth(COPY, "cold") > 1.1 * truth(COPY)
    with Npu(0) as npu:
        warm, cold = (measure(npu, COPY, cache=cache).samples_us for cache in ("warm", "cold"))
        assert len(set(warm)) == len(set(cold)) == 7
        assert median(warm) == pytest.approx(truth(COPY), rel=0.03)
        assert median(cold) == pytest.approx(truth(COPY, "cold"), rel=0.03)

        hopeless = measure(npu, COPY, give_up_us=truth(COPY) / 3)
        assert hopeless.gave_up and len(hopeless.samples_us) == 2
        assert not measure(npu, COPY, give_up_us=truth(COPY) * 3).gave_up

        host.set(pace=2e6 / (truth(COPY) + REPLAY_US))
        assert measure(npu, COPY).samples_us == pytest.approx([2e6], rel=0.05)
        host.set(pace=0)
        assert "no time passing" in measure(npu, COPY).reason


@pytest.mark.parametrize("cache", ["warm", "cold"])
def test_the_cost_of_a_replay_changes_no_ranking_at_any_batch_size(standin, cache):
    host = standin(A5, l2_bytes=1 << 20, noise=0)
    workload = parse_workload(
        COPY | {"kernel": "tilewright", "dst": {"size": [500, 250], "stride": [256, 1]}}
    )
    times = {
        plan.tiling: true_us(program_of(workload, plan.tiling), plan.tiling, workload.platform.soc, cache)
        for plan in workload.candidates()
    }
    ranked = sorted(times, key=times.get)
    chosen = [*ranked[:3], *ranked[3 :: len(ranked) // 2], ranked[-1]]
    assert times[chosen[-1]] > 1.3 * times[chosen[0]]
    with Npu(0) as npu:
        for pace in (1, 5, 30):  # from hundreds of launches in a batch down to one
            host.set(pace=pace)
            measured = [median(npu.measure(workload, tiling, cache).samples_us) for tiling in chosen]
            assert measured == pytest.approx([pace * times[tiling] for tiling in chosen], rel=1e-4)


def test_it_cancels_too_where_cold_buffers_have_room_for_one_launch(standin):
    standin(A5, memory_bytes=1 << 20, noise=0)
    sparse = COPY | {"dst": {"size": [8, 128], "stride": [25_000, 1]}}
    with Npu(0) as npu:
        assert median(measure(npu, sparse, cache="cold").samples_us) == pytest.approx(
            truth(sparse, "cold"), 1e-4
        )


def test_without_capture_a_loop_is_timed_unless_the_host_sets_its_pace(standin):
    host = standin(A5, pace=100)
    for function in ("aclmdlRICaptureBegin", "aclrtSetOpExecuteTimeOutV2", "aclrtSetStreamFailureMode"):
        host.fail(function, 207000, times=-1)
    with Npu(0) as npu:
        assert median(measure(npu, COPY).samples_us) == pytest.approx(100 * truth(COPY), rel=0.03)
        host.set(pace=0.01)
        assert "cannot capture" in measure(npu, COPY).reason


def test_simt_gets_its_local_memory(standin):
    standin(A5)
    workload = parse_workload(COPY | {"dst": {"size": [40, 50], "stride": [160, 3]}})
    simt = next(plan.tiling for plan in workload.candidates() if plan.tiling.local_memory_bytes)
    with Npu(0) as npu:
        assert isinstance(npu.measure(workload, simt, "warm"), Timing)


def test_an_old_package_layout_and_a_binary_that_takes_the_sync_address(standin):
    standin(A2, split_package=False, syncs=True)
    with Npu(0) as npu:
        assert isinstance(measure(npu, PAD), Timing)


def test_a_key_that_the_binary_lacks_fails_alone(standin):
    standin(A2).edit_descriptions(kernelList=[{"kernelName": "CircularPad_01_221"}])
    workload = parse_workload(PAD)
    with Npu(0) as npu:
        status, reason, *_ = npu.measure(workload, workload.plan().tiling._replace(key=222), "warm")
        assert status == "failed" and "no tiling key 222" in reason
        assert isinstance(measure(npu, PAD), Timing)


def test_what_the_emulator_rejects_never_reaches_the_device(standin):
    host = standin(A5)
    host.inject("crash")
    workload = parse_workload(COPY | {"src": {"storage_shape": [1 << 15]}})
    shifted = parse_workload(COPY | {"src": {"offset": 1}}).plan().tiling
    with Npu(0) as npu:
        status, reason, *_ = npu.measure(workload, shifted, "warm")
    assert status == "rejected" and "differs from NumPy" in reason
    assert '"next": ["crash"]' in host.get("faults")


def test_wrong_results_are_caught_and_spoil_no_later_trial(standin):
    host = standin(A2)
    faults = {
        "idle": "element 0 of y",  # after a right launch, whose output would still be there
        "wrong": "element 0 of y",
        "overrun": "guard at byte 12728 of y",
        "workspace overrun": "of the workspace",
        "scribble": "but NumPy has",
    }
    with Npu(0) as npu:
        assert isinstance(measure(npu, PAD, -1), Timing)
        for number, (fault, text) in enumerate(faults.items()):
            host.inject(fault)
            status, reason, *_ = measure(npu, PAD, number)
            assert status == "wrong" and text in reason, fault
            host.inject()
            assert isinstance(measure(npu, PAD, number), Timing), fault


def test_a_write_between_the_rows_of_a_view_is_wrong(standin):
    standin(A5).inject("overrun")
    with Npu(0) as npu:
        _, reason, *_ = measure(npu, COPY | {"dst": COPY["dst"] | {"storage_shape": [8, 4096]}})
    assert "element 30720 of dst" in reason and "no part of the result" in reason


def test_large_storages_are_filled_and_compared_to_their_ends(standin):
    standin(A5).inject("wrong")
    far = COPY | {"dst": {"size": [3, 64], "stride": [900_000, 1], "offset": 1_500_000}}
    far["src"] = {"stride": [1_200_000, 1]}
    with Npu(0) as npu:
        assert "element 1500000 of dst" in measure(npu, far).reason
        assert isinstance(measure(npu, far, 1), Timing)


def test_every_fault_fails_one_trial_with_the_first_errors_text(standin):
    host = standin(A5)
    statuses = dict.fromkeys((507011, 507015, 507035, 507036, 507899), "crashed")
    statuses |= dict.fromkeys((107020, 507014, 507034, 507046), "timed_out")
    with Npu(0) as npu:
        for number, (code, wanted) in enumerate(statuses.items()):
            host.inject(code)
            status, reason, *_ = measure(npu, COPY, number)
            assert status == wanted and f"failed with {code}" in reason and "the kernel stopped" in reason
        host.inject("crash")
        assert measure(npu, COPY) == Failure(
            "crashed", "the device's process died: Segmentation fault", repeated=True
        )
        host.inject()
        for function, code, wanted in (
            ("aclrtLaunchKernelWithHostArgs", 107000, "failed"),
            ("aclrtBinaryGetFunctionByEntry", 100000, "failed"),
            ("aclrtMalloc", 207001, "failed"),
            ("aclrtRecordEvent", 107002, "failed"),
            ("aclmdlRIExecuteAsync", 507011, "crashed"),
        ):
            assert isinstance(measure(npu, COPY, 1), Timing)
            host.fail(function, code)
            status, reason, *_ = measure(npu, COPY)
            assert status == wanted and reason.startswith(f"{function} failed with {code}")
            assert reason.endswith(f"EZ9999: injected into {function}")
        assert isinstance(measure(npu, COPY), Timing)


def test_only_a_fault_that_returns_in_a_fresh_process_is_repeated(standin):
    host = standin(A5)
    with Npu(0) as npu:
        assert isinstance(measure(npu, COPY), Timing)
        for number, fault in enumerate(("wrong", 507035), 1):
            host.inject(fault)
            assert measure(npu, COPY, number).repeated, fault
        host.inject()
        host.fail("aclrtSynchronizeStreamWithTimeout", 507035)
        assert measure(npu, COPY, 1)[::2] == ("crashed", False)


@pytest.mark.parametrize(
    ("function", "code"),
    [
        ("aclrtMemset", 507035),  # no kernel has run yet
        ("aclrtSynchronizeStreamWithTimeout", 507899),  # the driver's
        ("aclrtSynchronizeStreamWithTimeout", 507046),  # every kernel hangs, even one that was right
    ],
)
def test_a_broken_device_disproves_no_tiling(standin, function, code):
    host = standin(A5)
    with Npu(0) as npu:
        assert isinstance(measure(npu, COPY), Timing)
        host.fail(function, code, times=-1)
        other = COPY | {"dtype": "int8"}
        for fields, number in ((COPY, 1), (COPY, 2), (other, 0)):
            failure = measure(npu, fields, number)
            assert str(code) in failure.reason and not failure.repeated


def test_a_launch_of_an_earlier_workload_shows_that_the_device_works(standin):
    host = standin(A5)
    other = COPY | {"dtype": "int8"}
    with Npu(0) as npu:
        assert isinstance(measure(npu, COPY), Timing)
        host.inject(None, "wrong")
        assert isinstance(measure(npu, COPY), Timing) and measure(npu, other).repeated
        assert isinstance(measure(npu, other, 1), Timing)


def test_a_hang_ends_at_the_deadline(standin):
    host = standin(A5)
    host.inject("hang")
    with Npu(0, deadline_s=2) as npu:
        assert measure(npu, COPY) == Failure("timed_out", "the device did not answer within 2 s", True)
        assert not Path("/proc", host.get("hanging")).exists()
        assert isinstance(measure(npu, COPY, 1), Timing)


@pytest.mark.parametrize("code", [507053, 507054])
def test_broken_memory_takes_the_device_out_of_service(standin, code):
    standin(A5).inject(code)
    with Npu(0) as npu:
        for number in (0, 1):
            with pytest.raises(OutOfService, match=f"out of service.*{code}"):
                measure(npu, COPY, number)


def test_so_does_a_device_that_no_longer_opens(standin):
    host = standin(A5)
    with Npu(0) as npu:
        host.inject(507035)
        host.fail("aclrtSetDevice", 507033)
        assert measure(npu, COPY).status == "crashed"
        with pytest.raises(OutOfService, match="507033"):
            npu.setup(parse_workload(COPY), "warm")


def test_a_workload_that_cannot_run_fails_alone(standin):
    host = standin(A5, cores=24, virtual=1)
    fitting = COPY | {"cores": 24}
    with Npu(0) as npu:
        assert npu.info.virtual
        for fields, cause in (
            (COPY, 'has only 24: ask for "cores": 24'),
            (PAD, f"is for {A2}, but npu:0 is an {A5}"),
            (fitting | {"dst": {"size": [1 << 30]}}, "too large for npu:0: it needs 4294967328 bytes"),
        ):
            with pytest.raises(Refused, match=cause):
                npu.setup(parse_workload(fields), "warm")
        assert measure(npu, COPY).status == "failed"
        host.fail("aclrtMalloc", 207001)
        with pytest.raises(Refused, match="out of memory"):
            npu.setup(parse_workload(fitting), "warm")
        assert isinstance(measure(npu, fitting), Timing)


def test_a_device_has_one_holder_under_any_numbering(standin, monkeypatch):
    standin(A2)
    with Npu(1):
        monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "1")
        with pytest.raises(Refused, match="taken by another tilewright process"):
            Npu(0, share_device=True)
    Npu(0).close()


@pytest.mark.parametrize("soc", [A2, A5])
def test_a_busy_device_is_refused_unless_shared(standin, soc):
    host = standin(soc)
    host.list_processes((1, 4242, "python3"))
    Npu(0).close()
    with pytest.raises(Refused, match=r"in use by python3 \(pid 4242\).*--share-device"):
        Npu(1)
    Npu(1, share_device=True).close()
    host.set(used_bytes=1 << 29)
    with pytest.raises(Refused, match="holds 512 MiB"):
        Npu(0)


@pytest.mark.parametrize(
    ("table", "known", "unknown"),
    [
        ("info-m", "Chip Phy-ID", "Die ID"),
        ("info-m", "Slot ID", "Tray ID"),
        ("info", "NPU ID", "NPU  Die"),
        ("info", "Process id", "PID"),
        ("info", "| 4  ", "| 4  0"),
    ],
)
def test_a_table_with_other_headings_tells_nothing(standin, table, known, unknown):
    host = standin(A5)
    host.list_processes((0, 210284, "python"))
    assert [processes_on(index) for index in range(3)] == [["python (pid 210284)"], [], None]
    path = host.home / "driver" / table
    path.write_text(path.read_text().replace(known, unknown))
    assert processes_on(0) is processes_on(1) is None


def test_a_process_that_arrives_later_is_noticed(standin, monkeypatch):
    host = standin(A2)
    monkeypatch.setattr(hold, "_WATCH_INTERVAL_S", 0)
    with Npu(0) as npu:
        host.list_processes((0, 17, "python3"))
        npu.setup(parse_workload(PAD), "warm")
        host.list_processes((0, 17, "python3"), (0, 18, "VLLMWorker"))
        with pytest.raises(OutOfService, match="VLLMWorker"):
            npu.setup(parse_workload(PAD), "warm")


def test_a_hung_child_dies_with_its_parent_and_frees_the_device(standin):
    host = standin(A5)
    host.inject("hang")
    script = (
        "from tilewright.kernels.npu.device import Npu\n"
        "from tilewright.tiling.workloads import parse_workload\n"
        f"workload = parse_workload({COPY})\n"
        "Npu(0).measure(workload, workload.plan().tiling, 'warm')"
    )
    with subprocess.Popen([sys.executable, "-P", "-c", script], stderr=subprocess.PIPE) as parent:
        eventually(lambda: host.get("hanging"))
        parent.kill()
        parent.communicate(timeout=60)  # the child shares this pipe, which closes only once both have ended
    Npu(0).close()
