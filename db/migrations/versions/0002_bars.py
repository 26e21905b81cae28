"""Bars with their causes in the place of revocations, and what lists and look-ups must know of a result."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_studies = sa.table(
    "studies",
    *map(sa.column, ("id", "key", "soc", "series", "finished_at")),
    *(sa.column(name, sa.Boolean) for name in ("revoked", "standing")),
    *(sa.column(name, sa.JSON) for name in ("result", "workload")),
)
_trials = sa.table(
    "trials",
    *map(sa.column, ("study", "status", "timed_at")),
    *(sa.column(name, sa.JSON) for name in ("setup", "trial")),
)
_results = sa.table("results", *map(sa.column, ("study", "kernel_version", "model_version")))


def upgrade() -> None:
    op.rename_table("demand", "wanted")
    op.execute("UPDATE wanted SET default_us = NULL, best_us = NULL")  # they ignored the rule for a winner
    for name in ("name", "kernel", "held_up_by"):
        op.add_column("sweeps", sa.Column(name, sa.Text))
    op.add_column("results", sa.Column("workload", sa.JSON))
    op.add_column("results", sa.Column("kernel_version", sa.Text))
    op.add_column("results", sa.Column("model_version", sa.Text))
    for name in ("default_blocks", "best_blocks", "profiled_blocks", "line"):
        op.add_column("results", sa.Column(name, sa.Integer))
    op.add_column("results", sa.Column("profiled_us", sa.Double))
    op.add_column("sweeps", sa.Column("profile", sa.JSON))
    op.add_column("sweeps", sa.Column("stock", sa.Boolean, server_default=sa.false(), nullable=False))
    op.add_column("results", sa.Column("stock_us", sa.Double))
    op.add_column("results", sa.Column("beats_stock", sa.Boolean, server_default=sa.false(), nullable=False))
    op.add_column("results", sa.Column("stock_note", sa.Text))
    op.add_column("studies", sa.Column("standing", sa.Boolean, server_default=sa.false(), nullable=False))
    op.add_column("studies", sa.Column("kernel_version", sa.Text))
    op.drop_index("ix_studies_key")
    op.create_index("ix_studies_standing", "studies", ["key", "standing"])
    bars = op.create_table(
        "bars",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("scope", sa.Text, nullable=False, index=True),
        sa.Column("soc", sa.Text, nullable=False),
        sa.Column("lifted", sa.Boolean, nullable=False),
        sa.Column("changed", sa.BigInteger, nullable=False, index=True),
        sa.Column("bar", sa.JSON, nullable=False),
    )
    _mark_standing()
    _copy_versions()
    op.bulk_insert(bars, list(_bars()))
    op.drop_table("revocations")


def _mark_standing() -> None:
    """The newest unrevoked result of each series is what was served."""
    place = sa.func.row_number().over(
        partition_by=_studies.c.series, order_by=(_studies.c.finished_at.desc(), _studies.c.id.desc())
    )
    ranked = sa.select(_studies.c.id, place.label("place"))
    servable = ranked.where(_studies.c.series.is_not(None), ~_studies.c.revoked).subquery()
    newest = sa.select(servable.c.id).where(servable.c.place == 1)
    op.execute(_studies.update().where(_studies.c.id.in_(newest)).values(standing=True))


def _stored_results(which: sa.ColumnElement[bool]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """A damaged one stays as it is, and does not keep the rest of the database from opening."""
    columns = (_studies.c[name] for name in ("id", "key", "soc", "finished_at"))
    query = sa.select(*columns, sa.cast(_studies.c.result, sa.Text).label("text")).where(which)
    for study in op.get_bind().execute(query):
        with suppress(json.JSONDecodeError):
            yield study, json.loads(study.text)


def _copy_versions() -> None:
    rows = [
        {"of": study.id, **{name: result["setup"].get(name) for name in ("kernel_version", "model_version")}}
        for study, result in _stored_results(_studies.c.series.is_not(None))
    ]
    if rows:
        op.get_bind().execute(_results.update().where(_results.c.study == sa.bindparam("of")), rows)


def _bars() -> Iterator[dict[str, Any]]:
    """Each mark of a revocation came from a wrong trial or a revoked finalist, and those were kept."""
    connection = op.get_bind()
    marks = defaultdict(set)
    for key, mark in connection.execute(sa.text("SELECT key, mark FROM revocations")):
        marks[key].add(mark)
    found: dict[tuple[str, str], tuple[str, dict[str, Any]]] = {}
    for study, result in _stored_results(_studies.c.revoked):
        for finalist in result["finalists"]:
            if finalist["digest"] in marks[study.key]:
                about = {"workload": result["workload"], "cause": "revoked", "reason": ""}
                found[study.key, finalist["digest"]] = study.soc, _bar(finalist, study.finished_at) | about
    wrong = sa.select(_studies.c.key, _studies.c.soc, _studies.c.workload, _trials).where(
        _trials.c.study == _studies.c.id, _trials.c.status == "wrong"
    )
    for row in connection.execute(wrong):
        reason = (row.trial["reason"] or "")[:2000]
        about = {"workload": row.workload, "cause": "wrong", "reason": reason, "setup": row.setup}
        found[row.key, row.trial["digest"]] = row.soc, _bar(row.trial, row.timed_at) | about
    tick = connection.scalar(sa.text("SELECT tick FROM clock"))
    for (key, _), (soc, bar) in found.items():
        name = hashlib.blake2b(json.dumps([key, bar]).encode(), digest_size=6).hexdigest()
        named = {"id": name, "key": key}
        kind, _, _, geometry = key.rsplit("/", 3)
        yield named | {
            "scope": f"{kind}/{geometry}",
            "soc": soc,
            "lifted": False,
            "changed": tick,
            "bar": named | bar,
        }


def _bar(tiling: dict[str, Any], seconds: float) -> dict[str, Any]:
    """With no version, since a revocation held for every one."""
    barred_at = datetime.fromtimestamp(seconds, UTC).isoformat()
    return {"knobs": tiling["knobs"], "digest": tiling["digest"], "barred_at": barred_at}
