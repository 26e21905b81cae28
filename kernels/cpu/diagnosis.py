"""Tells whose fault it is that a source does not compile for the CPU."""

import re
from collections.abc import Sequence

from tilewright.kernels.cpu.findings import Finding

_ERROR = re.compile(r"^(.+?):(\d+):(?:\d+:)? (?:fatal )?error: (.*)", re.MULTILINE)
_PLACE = re.compile(r"^(.+?):(\d+):(?:\d+:)? +(?:required from|note: in instantiation)", re.MULTILINE)
_CUBE = re.compile(r"\b(?:Matmul(?:Impl|Type)?\s*<|REGIST_MATMUL_OBJ|Mmad|Fixpipe|LoadData)")
_OTHER_MODELS = {
    "MicroAPI": re.compile(r"\b(?:MicroAPI|Reg::|RegTensor|__VEC_SCOPE__|__simd_vf__)"),
    "SIMT": re.compile(r"\b(?:Simt::|__simt_vf__|threadIdx|asc_vf_call)"),
}
# As g++ and clang++ word it.
_UNKNOWN_NAME = re.compile(
    r"'(?:\w+::)*(\w+)' (?:was not declared|has not been declared|is not a member of|does not name a|in name)"
    r"|(?:member|template|type) named '(\w+)'"
    r"|(?:undeclared identifier|unknown type name|no arguments to) '(\w+)'"
)
_UNKNOWN_FORM = re.compile(r"no matching (?:member )?function for call to '(?:[^'(]*::)?(\w+)")
_OUR_SCOPE = re.compile(r"'(?:const |class |struct )*(?:AscendC|LocalT|GlobalT)")
_MISSING_HEADER = re.compile(r"(\S+): No such file|'(\S+)' file not found")
# The host's, and parts of kernel_operator.h.
_NEEDLESS_HEADER = re.compile(
    r"(?:acl|torch|ATen|c10|pybind11|tiling/|basic_api/|kernel_(?:type|tensor|tpipe|log))"
)
_ANYWAY = "can still be tuned on an NPU"


def diagnose(output: str, code: str, absent: Sequence[str], our_folder: str, our_text: str) -> Finding:
    """From the compiler's output, and the user's code with no comments. `absent` headers were empty."""
    missing_headers = [header for header in absent if not _NEEDLESS_HEADER.match(header)]
    if cube := _CUBE.search(code):
        return Finding("refused", f"it is a cube or mixed kernel, since it uses {cube[0].rstrip('< ')}")
    for model, pattern in _OTHER_MODELS.items():
        if pattern.search(code):
            return Finding("lacking", f"the CPU runner lacks {model}. It {_ANYWAY}")
    if not (error := _ERROR.search(output)):
        return Finding("compile", output)
    file, line, message = error[1], int(error[2]), error[3]
    if is_in_ours := file.startswith(our_folder):
        places = [place for place in _PLACE.finditer(output) if not place[1].startswith(our_folder)]
        file, line = (places[0][1], int(places[0][2])) if places else (file, line)
    if lacked := _lacked(message, code, our_text) or (is_in_ours and f"this use of a call ({message})"):
        also = f", and the header {missing_headers[0]}" if missing_headers else ""
        text = f"the CPU runner lacks {lacked}{also}. If that is written right, the kernel {_ANYWAY}"
        return Finding("lacking", text, file, line)
    if missing_headers:
        text = f"the CPU runner lacks the header {missing_headers[0]}, and without it: {message}"
        return Finding("lacking", text, file, line)
    return Finding("compile", message, file, line)


def _lacked(message: str, code: str, our_text: str) -> str | None:
    if header := _MISSING_HEADER.match(message):
        return f"the header {header[1] or header[2]}"
    if (form := _UNKNOWN_FORM.search(message)) and re.search(rf"\b{form[1]}[(,]", our_text):
        return f"this form of {form[1]}"
    if unknown := _UNKNOWN_NAME.search(message):
        name = unknown[unknown.lastindex or 0]
        # A variable's name is a slip of the author's. A call, type or constant may well be the vendor's.
        is_vendors = name[0].isupper() or name.endswith(("_t", "__")) or re.search(rf"\b{name}\s*\(", code)
        is_member = "member" in message and not _OUR_SCOPE.search(message)
        if _OUR_SCOPE.search(message) or (is_vendors and not is_member):
            return name
    return None
