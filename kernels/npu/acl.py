"""The CANN runtime's C interface, for LP64 Linux. All of it is in CANN 8.5.0."""

import ctypes
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_float, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from tilewright.kernels.npu.errors import AclError
from tilewright.tiling.errors import Refused

# Each constant has the name that the headers give it after `ACL_`.
DEV_ATTR_VECTOR_CORE_NUM = 201
DEV_ATTR_L2_CACHE_SIZE = 302
DEV_ATTR_IS_VIRTUAL = 501
EVENT_TIME_LINE = 8
HBM_MEM = 1
MEM_MALLOC_HUGE_FIRST = 0
MEMCPY_HOST_TO_DEVICE = 1
MEMCPY_DEVICE_TO_HOST = 2
MEMCPY_DEVICE_TO_DEVICE = 3
MODEL_RI_CAPTURE_MODE_THREAD_LOCAL = 1
MODEL_RI_CAPTURE_MODE_RELAXED = 2
PKG_VERSION_MAX_SIZE = 128
RT_BINARY_LOAD_OPT_MAGIC = 2
RT_BINARY_MAGIC_ELF_AICORE = 0x43554245
RT_BINARY_MAGIC_ELF_CUBE_CORE = 0x41494343
RT_BINARY_MAGIC_ELF_VECTOR_CORE = 0x41415246
RT_CMO_TYPE_PREFETCH = 0
RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE = 1
RT_LAUNCH_KERNEL_ATTR_DYN_UBUF_SIZE = 2
STOP_ON_FAILURE = 1

_Union = c_uint32 * 4  # whose members all start at its first byte


class BinaryLoadOption(ctypes.Structure):
    _fields_ = (("type", c_int32), ("value", _Union))


class BinaryLoadOptions(ctypes.Structure):
    _fields_ = (("options", POINTER(BinaryLoadOption)), ("numOpt", c_size_t))


class LaunchKernelAttr(ctypes.Structure):
    _fields_ = (("id", c_int32), ("value", _Union))


class LaunchKernelCfg(ctypes.Structure):
    _fields_ = (("attrs", POINTER(LaunchKernelAttr)), ("numAttrs", c_size_t))


class PlaceHolderInfo(ctypes.Structure):
    _fields_ = (("addrOffset", c_uint32), ("dataOffset", c_uint32))


# Each of these returns an error code.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "aclInit": (c_char_p,),
    "aclFinalize": (),
    "aclsysGetVersionStr": (c_char_p, c_char_p),
    "aclrtGetDeviceCount": (POINTER(c_uint32),),
    "aclrtSetDevice": (c_int32,),
    "aclrtGetDevice": (POINTER(c_int32),),
    "aclrtResetDevice": (c_int32,),
    "aclrtGetDeviceInfo": (c_uint32, c_int32, POINTER(c_int64)),
    "aclrtGetMemInfo": (c_int32, POINTER(c_size_t), POINTER(c_size_t)),
    "aclrtSetOpExecuteTimeOutV2": (c_uint64, POINTER(c_uint64)),
    "aclrtCreateStream": (POINTER(c_void_p),),
    "aclrtSetStreamFailureMode": (c_void_p, c_uint64),
    "aclrtSynchronizeStreamWithTimeout": (c_void_p, c_int32),
    "aclrtDestroyStream": (c_void_p,),
    "aclrtMalloc": (POINTER(c_void_p), c_size_t, c_int32),
    "aclrtFree": (c_void_p,),
    "aclrtMemcpy": (c_void_p, c_size_t, c_void_p, c_size_t, c_int32),
    "aclrtMemset": (c_void_p, c_size_t, c_int32, c_size_t),
    "aclrtCmoAsync": (c_void_p, c_size_t, c_int32, c_void_p),
    "aclrtBinaryLoadFromData": (c_void_p, c_size_t, POINTER(BinaryLoadOptions), POINTER(c_void_p)),
    "aclrtBinaryGetFunctionByEntry": (c_void_p, c_uint64, POINTER(c_void_p)),
    "aclrtBinaryGetFunction": (c_void_p, c_char_p, POINTER(c_void_p)),
    "aclrtBinaryUnLoad": (c_void_p,),
    "aclrtGetHardwareSyncAddr": (POINTER(c_void_p),),
    "aclrtLaunchKernelWithHostArgs": (
        *(c_void_p, c_uint32, c_void_p, POINTER(LaunchKernelCfg)),
        *(c_void_p, c_size_t, POINTER(PlaceHolderInfo), c_size_t),
    ),
    "aclrtCreateEventWithFlag": (POINTER(c_void_p), c_uint32),
    "aclrtRecordEvent": (c_void_p, c_void_p),
    "aclrtEventElapsedTime": (POINTER(c_float), c_void_p, c_void_p),
    "aclrtDestroyEvent": (c_void_p,),
    "aclmdlRICaptureBegin": (c_void_p, c_int32),
    "aclmdlRICaptureEnd": (c_void_p, POINTER(c_void_p)),
    "aclmdlRICaptureThreadExchangeMode": (POINTER(c_uint32),),
    "aclmdlRIExecuteAsync": (c_void_p, c_void_p),
    "aclmdlRIDestroy": (c_void_p,),
}
TEXT_FUNCTIONS = ("aclrtGetSocName", "aclGetRecentErrMsg")  # no parameters; they return a string or NULL
_MOST_ERROR_CHARACTERS = 2000
RESULT = object()  # stands for the output parameter in `Acl.get`


class Acl:
    """The loaded library. `acl.aclrtFree(address)` calls that function, and raises `AclError` if it fails."""

    def __init__(self, path: Path) -> None:
        try:
            library = ctypes.CDLL(str(path))
            for name, parameters in SIGNATURES.items():
                function = library[name]
                function.argtypes, function.restype, function.errcheck = parameters, c_int32, self._check
                setattr(self, name, function)
            for name in TEXT_FUNCTIONS:
                function = library[name]
                function.argtypes, function.restype = (), c_char_p
                setattr(self, name, function)
        except OSError as error:
            fix = (
                "there is no NPU driver here; install it, or mount /usr/local/Ascend/driver in the container"
                if "libascend_hal" in str(error)
                else "source CANN's set_env.sh before Python starts, since it sets LD_LIBRARY_PATH"
            )
            raise Refused(f"the CANN runtime does not load ({error}): {fix}") from None
        except AttributeError as error:
            raise Refused(f"CANN is too old ({error}): install 8.5.0 or later") from None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        raise AttributeError(f"{name} has no signature, without which ctypes would narrow its addresses")

    def get(self, name: str, *arguments: Any) -> Any:
        """Call a function that has one output parameter, given as `RESULT`, and return its value."""
        position = arguments.index(RESULT)
        result = SIGNATURES[name][position]._type_()
        getattr(self, name)(*arguments[:position], result, *arguments[position + 1 :])
        return result.value

    def _check(self, code: Any, function: Any, arguments: Any) -> Any:
        if code:
            # Reading the text clears it, and the next failure would only tell of this one's consequences.
            text = " ".join((self.aclGetRecentErrMsg() or b"").decode(errors="replace").split())
            raise AclError(function.__name__, code, text[:_MOST_ERROR_CHARACTERS])
        return code
