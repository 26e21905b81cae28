"""The runtime's error codes, and what each says of the device."""

from tilewright.tiling.results import TrialStatus

ALREADY_INITIALISED = 100002
NOT_SUPPORTED = 207000
OUT_OF_MEMORY = 207001
BAD_PARAMETER = (100000, 107000)
TIMED_OUT = (107020, 507014, 507034, 507046)
BROKEN_MEMORY = (507053, 507054)
# What the device reports of a kernel. Any other code speaks of the call, the driver or the hardware.
KERNEL_FAULTS = (507011, 507015, 507035, 507036, *TIMED_OUT)
_FIRST_DEVICE_FAULT = 500000  # lower codes blame the call, or a lack of resources

MEANINGS = {
    **dict.fromkeys(BAD_PARAMETER, "bad parameter"),
    100039: "a stub library was called",
    107001: "bad device id",
    107002: "no context on this thread",
    107020: "task time-out",
    NOT_SUPPORTED: "not supported",
    OUT_OF_MEMORY: "out of memory",
    507011: "a captured batch failed",
    507014: "AI Core time-out",
    507015: "AI Core exception",
    507033: "device set-up failed",
    507034: "vector core time-out",
    507035: "vector core exception",
    507036: "vector core trap",
    507046: "stream wait time-out",
    507053: "device memory error",
    507054: "multi-bit ECC error",
    507899: "driver error",
}


class Fault(RuntimeError):
    """The process that met it can no longer be trusted with the device."""

    status: TrialStatus = "crashed"
    may_be_the_kernels = False  # if one was running


class Crash(Fault):
    """The child process died."""

    may_be_the_kernels = True


class Hang(Fault):
    """The child process missed its deadline."""

    status = "timed_out"
    may_be_the_kernels = True


class AclError(Fault):
    """A call into the runtime failed."""

    def __init__(self, function: str, code: int, text: str) -> None:
        super().__init__(function, code, text)
        self.function, self.code, self.text = function, code, text
        self.may_be_the_kernels = code in KERNEL_FAULTS
        if code in TIMED_OUT:
            self.status = "timed_out"
        elif code < _FIRST_DEVICE_FAULT:
            self.status = "failed"

    def __str__(self) -> str:
        meaning = f" ({MEANINGS[self.code]})" if self.code in MEANINGS else ""
        return f"{self.function} failed with {self.code}{meaning}" + (f": {self.text}" if self.text else "")


class OutOfService(OSError):
    """The device can time nothing more. It is no fault of the workload, which another device may take."""
