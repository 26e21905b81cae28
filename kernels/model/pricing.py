"""A timing model: the formula, with a value for each of its parameters."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache, cached_property
from importlib.resources import files

from tilewright.kernels.model.formula import PipeCycles, pipe_cycles, time_us
from tilewright.kernels.model.terms import GUESSED, TermTable
from tilewright.kernels.model.work import Task, Work, work_of
from tilewright.kernels.program import Program
from tilewright.tiling.results import Cache
from tilewright.tiling.socs import Soc

PACKAGE = files("tilewright.kernels.model")
FORM = 2  # raise it when the same parameters give other prices, which outdates every simulated result
# Each guess on its own, because two tilings may lean on different ones; then all together.
_DOUBTED = (*[(name,) for name in GUESSED], GUESSED)


class Model:
    def __init__(self, parameters: Mapping[str, float]) -> None:
        self.parameters = dict(parameters)
        self._terms = TermTable(self.parameters)

    @classmethod
    def from_json(cls, stored: Mapping[str, float]) -> "Model":
        """Opens what any release stored. Parameters that it does not name keep their embedded values."""
        known = embedded_model().parameters
        return cls({name: stored.get(name, value) for name, value in known.items()})

    def to_json(self) -> dict[str, float]:
        """Only what differs from the embedded model, so that the rest follows later releases."""
        embedded = embedded_model().parameters
        return {name: value for name, value in self.parameters.items() if value != embedded[name]}

    @cached_property
    def version(self) -> str:
        """Changes with any parameter, and with the formula's form."""
        text = json.dumps([FORM, self.parameters], sort_keys=True)
        return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()

    def price(self, program: Program, soc: Soc, cache: Cache = "warm") -> float:
        """The estimated time of one launch, in µs."""
        return self.price_work(work_of(program, cache), soc)

    def price_work(self, work: Work, soc: Soc) -> float:
        return time_us(work, soc, self._terms[soc, work.launch])

    def pipe_cycles(self, task: Task, work: Work, soc: Soc) -> PipeCycles:
        return pipe_cycles(task, work, soc, self._terms[soc, work.launch])

    def what_if(self, program: Program | Work, soc: Soc, cache: Cache = "warm") -> tuple[float, ...]:
        """The price with the guessed terms halved and doubled, in the same order for every program."""
        work = program if isinstance(program, Work) else work_of(program, cache)
        terms = self._terms[soc, work.launch]
        return tuple(
            time_us(work, soc, terms._replace(**{name: getattr(terms, name) * factor for name in names}))
            for names in _DOUBTED
            for factor in (0.5, 2)
        )


@cache
def embedded_model() -> Model:
    """What `tilewright model fit` makes of the published timings."""
    return Model(json.loads((PACKAGE / "data" / "parameters.json").read_bytes()))
