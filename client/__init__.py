"""What a framework imports: the HTTP client, the offline look-up and the PyTorch capture."""

from tilewright.client.arrays import circular_pad, clamp, concat, masked_fill, pad, textract, view_copy
from tilewright.client.captured import capture
from tilewright.client.local import check, tune
from tilewright.client.offline import Offline
from tilewright.client.remote import Client, ServiceError, Sweep
from tilewright.client.winners import Winners, use_winners
from tilewright.client.workloads import Workloads
from tilewright.tiling.answers import Answer
from tilewright.tiling.errors import Refused

__all__ = [
    "Answer",
    "Client",
    "Offline",
    "Refused",
    "ServiceError",
    "Sweep",
    "Winners",
    "Workloads",
    "capture",
    "check",
    "circular_pad",
    "clamp",
    "concat",
    "masked_fill",
    "pad",
    "textract",
    "tune",
    "use_winners",
    "view_copy",
]
