"""The built-in ops: one folder an op, with its reference, core program and source.

They are served because this module is an entry point of the group `tilewright.ops`, as anyone's may be.
"""

from tilewright.kernels.builtin import (
    circular_pad,
    clamp,
    concat,
    pad,
    select_with_bytes_mask,
    textract,
    view_copy,
)

VIEW_COPY = view_copy.OP
CIRCULAR_PAD = circular_pad.OP
TEXTRACT = textract.OP
SELECT_WITH_BYTES_MASK = select_with_bytes_mask.OP
CLAMP = clamp.OP
PAD = pad.OP
CONCAT = concat.OP
