"""Which of CANN's host headers we stand in for, and with which of ours."""

import re
from pathlib import Path

OUR_HEADERS = Path(__file__).parent / "include"
ALWAYS_INCLUDED = "tilewright_tiling_data.h"

_CONTEXTS = """
    shape storage_shape tensor runtime_tensor runtime_attrs continuous_vector tiling_data tiling_context
    tiling_parse_context infer_shape_context infer_datatype_context infer_shape_range_context
    kernel_context extended_kernel_context compute_node_info"""
_UTILITIES = """
    util/math_util util/platform_util util/shape_util util/const_util
    infershape_elewise_util infershape_broadcast_util"""
# One of ours; the folders that CANN's are reached through; and their names.
_TABLE = (
    (ALWAYS_INCLUDED, ["exe_graph/runtime/", "runtime/"], _CONTEXTS),
    (ALWAYS_INCLUDED, ["register/"], "op_def op_def_registry op_impl_registry device_op_impl_registry"),
    (ALWAYS_INCLUDED, ["register/"], "register tilingdata_base"),
    (ALWAYS_INCLUDED, ["graph/", "external/graph/"], "types c_types ge_error_codes ascend_string tensor"),
    (ALWAYS_INCLUDED, ["graph/"], "operator utils/type_utils"),
    (ALWAYS_INCLUDED, ["platform/"], "platform_info platform_info_def platform_infos_def soc_spec"),
    (ALWAYS_INCLUDED, ["", "tiling/", "utils/tiling/"], "platform/platform_ascendc"),
    (ALWAYS_INCLUDED, [""], "securec kernel_tiling/kernel_tiling"),
    ("tilewright_prototype.h", ["graph/"], "operator_reg"),
    ("tilewright_tiling_api.h", ["tiling/", "adv_api/"], "tiling_api"),
    ("tilewright_tiling_api.h", ["tiling/", "adv_api/"], "math/log_tiling math/sign_tiling"),
    ("tilewright_tiling_api.h", ["tiling/", "adv_api/"], "activation/sigmoid_tiling"),
    ("tilewright_template_key.h", ["ascendc/host_api/", ""], "tiling/template_argument"),
    ("tilewright_slog.h", ["base/", "toolchain/", ""], "alog_pub dlog_pub log_types err_msg slog"),
    ("tilewright_slog.h", ["acl/"], "acl acl_base"),
    ("tilewright_log.h", ["op_common/log/", "log/"], "log error_code"),
    ("tilewright_utilities.h", ["op_common/op_host/", "op_host/", ""], _UTILITIES),
    ("tilewright_utilities.h", [""], "math_util platform_util"),
)
STAND_INS = {
    f"{folder}{name}.h": ours
    for ours, folders, names in _TABLE
    for folder in folders
    for name in names.split()
}
# Ours are used even where an include folder holds CANN's, but a name such as log/log.h may be the project's.
TOOLKIT_HEADERS = re.compile(
    "|".join(re.escape(name) for name in STAND_INS if not re.match(r"(log|util|op_host)/|\w+_util", name))
)
