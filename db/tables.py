"""The stored format. A change here needs a migration, and `tests/db` checks that the two agree."""

from typing import Any
from weakref import WeakKeyDictionary

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

# Of the databases that hold less than all of Unicode.
ENCODINGS: WeakKeyDictionary[sa.Dialect, str] = WeakKeyDictionary()


class Words(sa.TypeDecorator[str]):
    """Text from outside, with escapes for what cannot be stored: NUL, and whatever the encoding lacks."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        encoding = ENCODINGS.get(dialect, "utf-8")
        return value and value.replace("\0", r"\x00").encode(encoding, "backslashreplace").decode(encoding)


class Now(FunctionElement[float]):
    """Unix seconds by the database's clock, the only one that all hosts share."""

    type = sa.Double()
    inherit_cache = True


@compiles(Now)
def _now(element: Now, compiler: SQLCompiler, **options: Any) -> str:
    if compiler.dialect.name == "sqlite":
        return "((julianday('now') - 2440587.5) * 86400)"
    return "date_part('epoch', clock_timestamp())"


# SQLite numbers only a plain INTEGER by itself, and that has 64 bits there.
Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
metadata = sa.MetaData()

# One row, which counts the changes to what is served.
clock = sa.Table("clock", metadata, sa.Column("tick", sa.BigInteger, nullable=False))

sweeps = sa.Table(
    "sweeps",
    metadata,
    sa.Column("id", Words, primary_key=True),
    sa.Column("status", Words, nullable=False, index=True),
    sa.Column("soc", Words, nullable=False),
    sa.Column("device", Words, nullable=False),
    sa.Column("cache", Words, nullable=False),
    sa.Column("trials", sa.Integer),
    sa.Column("seconds", sa.Double),
    sa.Column("total", sa.Integer, nullable=False),
    sa.Column("done", sa.Integer, nullable=False),
    sa.Column("errors", sa.Integer, nullable=False),
    sa.Column("studies_left", sa.Integer, nullable=False),
    sa.Column("spent_seconds", sa.Double, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False, index=True),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Column("profile", sa.JSON(none_as_null=True)),  # the ranking of a profile's other kernels
    sa.Column("name", Words),
    sa.Column("kernel", Words),
    sa.Column("held_up_by", Words),  # why a worker last passed one of its studies on
    sa.Column("stock", sa.Boolean, nullable=False, server_default=sa.false()),
)

# The tuning of one key in one sweep, or an imported result.
studies = sa.Table(
    "studies",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("sweep", Words, sa.ForeignKey("sweeps.id"), index=True),
    sa.Column("key", Words, nullable=False),
    sa.Column("op", Words, nullable=False),
    sa.Column("kernel", Words, nullable=False),
    sa.Column("soc", Words, nullable=False),
    sa.Column("device", Words, nullable=False),
    sa.Column("cache", Words, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
    sa.Column("finished_at", sa.Double),
    sa.Column("revoked", sa.Boolean, nullable=False, server_default=sa.false()),
    # These three are set if it ended with a result.
    sa.Column("series", Words, index=True),  # a hash of key and set-up
    sa.Column("changed", sa.BigInteger),  # the tick
    sa.Column("result", sa.JSON(none_as_null=True)),
    sa.Column("workload", sa.JSON, nullable=False),
    # Its result is the one that counts in its series.
    sa.Column("standing", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("kernel_version", Words),  # that the sweep was submitted for; any will do if none
    sa.Index("ix_studies_standing", "key", "standing"),
    sa.Index("ix_studies_changed", "changed", "key"),
    sa.Index("ix_studies_alike", "soc", "op", "kernel", "finished_at"),
)

# One row for each workload as it was named. It holds the figures of what its own request gets.
results = sa.Table(
    "results",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("sweep", Words, sa.ForeignKey("sweeps.id"), index=True),
    sa.Column("study", Id, sa.ForeignKey("studies.id"), index=True),
    sa.Column("name", Words),
    sa.Column("count", sa.BigInteger, nullable=False),
    sa.Column("op", Words),
    sa.Column("kernel", Words),
    sa.Column("soc", Words, nullable=False),
    sa.Column("cache", Words, nullable=False),
    sa.Column("key", Words),
    sa.Column("finished_at", sa.Double),
    sa.Column("error", Words),
    sa.Column("source", Words),
    sa.Column("trials", sa.Integer),
    sa.Column("default_us", sa.Double),
    sa.Column("best_us", sa.Double),
    sa.Column("log_speedup", sa.Double),  # not every SQLite has logarithms
    sa.Column("revoked", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("latest", sa.Boolean, nullable=False, server_default=sa.false()),  # for its key, device, cache
    sa.Column("workload", sa.JSON(none_as_null=True)),  # with its own offsets; else it is its study's
    sa.Column("kernel_version", Words),
    sa.Column("model_version", Words),
    sa.Column("default_blocks", sa.Integer),
    sa.Column("best_blocks", sa.Integer),
    sa.Column("line", sa.Integer),  # in the sweep's file
    # These two come with the sweep, from a profile.
    sa.Column("profiled_us", sa.Double),
    sa.Column("profiled_blocks", sa.Integer),
    sa.Column("stock_us", sa.Double),
    sa.Column("beats_stock", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("stock_note", Words),
)

# Trials belong to a series, so every sweep of one key under one set-up builds on the same ones.
trials = sa.Table(
    "trials",
    metadata,
    sa.Column("series", Words, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("study", Id, sa.ForeignKey("studies.id"), nullable=False),  # the last that timed it
    sa.Column("status", Words, nullable=False, index=True),
    sa.Column("digest", Words, nullable=False),
    sa.Column("finalist", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("timed_at", sa.Double, nullable=False),
    sa.Column("setup", sa.JSON, nullable=False),
    sa.Column("trial", sa.JSON, nullable=False),
)

# Tilings that may not be served. A lifted bar stays, or an old export would bring it back.
bars = sa.Table(
    "bars",
    metadata,
    sa.Column("id", Words, primary_key=True),
    sa.Column("key", Words, nullable=False),
    sa.Column("scope", Words, nullable=False, index=True),  # the key less its caps
    sa.Column("soc", Words, nullable=False),
    sa.Column("lifted", sa.Boolean, nullable=False),
    sa.Column("changed", sa.BigInteger, nullable=False, index=True),
    sa.Column("bar", sa.JSON, nullable=False),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", Words, primary_key=True),
    sa.Column("host", Words, nullable=False),
    sa.Column("device", Words, nullable=False),
    sa.Column("soc", Words),  # none for the simulator, which serves them all
    sa.Column("versions", sa.JSON, nullable=False),
    sa.Column("study", Id, sa.ForeignKey("studies.id")),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Column("heartbeat_at", sa.Double, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
)

# The timing model, as fitted to one SoC's measurements.
models = sa.Table(
    "models",
    metadata,
    sa.Column("soc", Words, primary_key=True),
    sa.Column("changed", sa.BigInteger, nullable=False),
    sa.Column("parameters", sa.JSON, nullable=False),
)

# Workloads that were asked for and never swept.
wanted = sa.Table(
    "wanted",
    metadata,
    sa.Column("key", Words, primary_key=True),
    sa.Column("cache", Words, primary_key=True),
    sa.Column("soc", Words, nullable=False),
    sa.Column("workload", sa.JSON, nullable=False),
    sa.Column("calls", sa.BigInteger, nullable=False),
    sa.Column("weight", sa.BigInteger, nullable=False),
    sa.Column("default_us", sa.Double),
    sa.Column("best_us", sa.Double),
)
