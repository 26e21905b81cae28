"""The kernels that `use_winners` gives PyTorch in the place of torch_npu's."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any
from warnings import catch_warnings, filterwarnings

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet
from torch.autograd import forward_ad

from tilewright.client.arrays import Fields
from tilewright.client.lowering import Operator
from tilewright.client.replaceable import ALIGNMENT, CIRCULAR_PAD, Route, find_route, operators_of
from tilewright.client.wins import Win, Wins
from tilewright.kernels.npu.errors import AclError
from tilewright.kernels.npu.prepared import Prepared
from tilewright.kernels.npu.torch_launch import (
    enqueue,
    has_plain_format,
    holds_its_values,
    is_capturing,
    new_workspace,
)
from tilewright.tiling.errors import Refused

MOST_KINDS = 16_384  # of calls that one operator tells apart. Beyond them, only a capture adds more.
_PLAIN_KEYS = DispatchKeySet(DispatchKey.PrivateUse1).add(DispatchKey.AutogradPrivateUse1)
_PLAIN_KEYS = _PLAIN_KEYS.add(DispatchKey.ADInplaceOrView).add(DispatchKey.BackendSelect)
_WRAPPED = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}


class _Kind:
    """The calls of an operator that differ only in their addresses."""

    def __init__(self, stock: Callable[..., Any]) -> None:
        self.stock, self.misses = stock, 0
        self.untuned: Fields | None = None  # its workload, if tuning that might give it a win
        self.launch: _Launch | None = None


class _Launch:
    def __init__(self, route: Route, win: Win, device: int, eager: bool) -> None:
        self._prepared, self._device, self.eager = Prepared(win.answer), device, eager
        needs = self._prepared.needs
        count = 1 + max(number for number, _ in route.tensors.values())
        places = route.tensors | {"workspace": (-1, 0)}
        self._places = [(places[name][0], places[name][1] * need.is_view) for name, need in needs.items()]
        self._allocations: list[Callable[[], Tensor]] = []
        if (result := route.result) is not None:
            place = torch.device("npu", device)
            self._allocations.append(partial(torch.empty, result.shape, dtype=result.dtype, device=place))
        if "workspace" in needs:
            self._allocations.append(partial(new_workspace, self._prepared, device))
        self._result = 0 if result is None else count - 1

    def __call__(self, tensors: list[Tensor]) -> Tensor | None:
        """None if these very tensors will not do."""
        for tensor in tensors:
            if not (has_plain_format(tensor) and holds_its_values(tensor)):
                return None
        for allocate in self._allocations:
            tensors.append(allocate())
        addresses = [tensors[number].data_ptr() - offset for number, offset in self._places]
        if self._prepared.safety.objection(addresses):
            return None
        enqueue(self._prepared, self._device, addresses)
        return tensors[self._result]


class Overrides:
    """One for each operator that has a win to offer. `give_up` is told why a win cannot be used."""

    def __init__(self, wins: Wins, eager_gain_us: float, give_up: Callable[[Exception], None]) -> None:
        self.wins, self.eager_gain_us, self.give_up = wins, eager_gain_us, give_up
        self.operators: dict[Operator, _Override] = {}
        self.broken: set[tuple[str, str]] = set()  # by op and kernel
        built = set()
        for workload, win in wins:
            kernel = workload["op"], workload["kernel"]
            if not (operators := operators_of(workload)) or kernel in self.broken:
                continue
            try:
                if kernel not in built:  # now, so that no forward pass waits for the compiler
                    Prepared(win.answer)
                    built.add(kernel)
            except (Refused, OSError) as error:
                self.broken.add(kernel)
                give_up(error)
                continue
            self.operators |= {it: _Override(it, self) for it in operators if it not in self.operators}

    def install(self, stack: ExitStack) -> None:
        library = stack.enter_context(torch.library._scoped_library("aten", "IMPL"))
        with catch_warnings():
            filterwarnings("ignore", "Warning only once for all operators")  # that a kernel is overridden
            for override in self.operators.values():
                override.install(library)

    def untuned(self) -> Iterator[tuple[Fields, int]]:
        """Each workload that missed because its stock call was never timed here, and how often."""
        for override in self.operators.values():
            yield from ((kind.untuned, kind.misses) for kind in [*override.kinds.values()] if kind.untuned)


class _Override:
    def __init__(self, operator: Operator, owner: Overrides) -> None:
        self._operator, self._owner = operator, owner
        self.kinds: dict[tuple[Any, ...], _Kind] = {}
        self.hits = self.misses = 0
        self._stock: Callable[..., Any]

    def install(self, library: torch.library.Library) -> None:
        register = partial(library.impl, self._operator, with_keyset=True, allow_override=True)
        if self._operator is CIRCULAR_PAD:
            # It is made of copies, which are what autograd, a mode or a transform must go on seeing.
            self._stock = lambda _, *args: CIRCULAR_PAD._op_dk(DispatchKey.CompositeImplicitAutograd, *args)
            register(self._composite_kernel, "Autograd")  # `capture` takes the device's own autograd key
            register(self._composite_kernel, "PrivateUse1")
        else:
            self._stock = torch.library.get_kernel(self._operator, "PrivateUse1").call_boxed
            register(self._kernel, "PrivateUse1")

    def _composite_kernel(self, keys: DispatchKeySet, x: Tensor, *args: Any) -> Any:
        differentiated = (x.requires_grad and torch.is_grad_enabled()) or forward_ad._current_level >= 0
        if differentiated or (keys | _PLAIN_KEYS) != _PLAIN_KEYS:
            self.misses += 1
            return self._stock(keys, x, *args)
        return self._kernel(keys, x, *args)

    def _kernel(self, keys: DispatchKeySet, *args: Any) -> Any:
        signature: list[Any] = []
        tensors: list[Tensor] = []
        for argument in args:
            if isinstance(argument, Tensor):
                tensors.append(argument)
            elif isinstance(argument, list) and argument and isinstance(argument[0], Tensor):
                tensors += argument
            else:
                signature += repr(argument), len(tensors)  # as keys, 0.0 would equal -0.0, and NaN nothing
        for it in tensors:
            signature += it.shape, it.stride(), it.dtype, it.get_device(), it.data_ptr() % ALIGNMENT
        kind = self.kinds.get(key := tuple(signature)) or self._new_kind(key, args, tensors[0].get_device())
        if (launch := kind.launch) and (launch.eager or is_capturing()):
            try:
                if (result := launch(tensors)) is not None:
                    self.hits += 1
                    return result
            except (AclError, Refused) as error:  # nothing was launched
                kind.launch = None
                self._owner.give_up(error)
        kind.misses += 1
        self.misses += 1
        return kind.stock(keys, *args)

    def _new_kind(self, key: tuple[Any, ...], args: Sequence[Any], device: int) -> _Kind:
        kind, owner = _Kind(_taking_numbers(self._stock, self._operator, args)), self._owner
        if device < 0 or (len(self.kinds) >= MOST_KINDS and not is_capturing()):
            return kind
        try:
            if route := find_route(self._operator, args):
                win, was_timed = owner.wins.find(route.workload, device)
                if not was_timed:
                    kind.untuned = route.workload | owner.wins.target(device)
                elif win and (win.answer["op"], win.answer["kernel"]) not in owner.broken:
                    kind.launch = _Launch(route, win, device, eager=win.gain_us > owner.eager_gain_us)
        except Exception as error:  # the program ran without us, so it must run with us
            owner.give_up(error)
        return self.kinds.setdefault(key, kind)


def _taking_numbers(stock: Callable[..., Any], operator: Operator, args: Sequence[Any]) -> Callable[..., Any]:
    """`x.copy_(3)` gives a kernel in Python the number, but the stock kernel takes only a tensor for it."""
    parameters = zip(operator._schema.arguments, args, strict=False)
    numbers = [type(value) in _WRAPPED and "Tensor" in str(it.type) for it, value in parameters]
    if not any(numbers):
        return stock
    return lambda keys, *given: stock(
        keys, *(_wrapped(it) if is_number else it for it, is_number in zip(given, numbers, strict=True))
    )


def _wrapped(number: Any) -> Tensor:
    dtype = torch.uint64 if type(number) is int and number >> 63 > 0 else _WRAPPED[type(number)]
    return torch.tensor(number, dtype=dtype, device="cpu")
