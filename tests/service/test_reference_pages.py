"""A route, command, option, metric or limit that the manual lacks fails here."""

import re

import pytest
from typer.core import TyperOption

from support.vectors import OP_NAMES, ROOT
from tilewright.db import results, sweeps, wanted
from tilewright.formats import files, profiles
from tilewright.formats.json_text import MAX_NESTING
from tilewright.service import cli, cpu_runs, json_text, sweep_files
from tilewright.service.middleware import body, shortcut
from tilewright.tiling import values, workloads
from tilewright.tiling.answers import Answer
from tilewright.tiling.winners import Preference

API, CLI, LIMITS = ((ROOT / "docs" / f"{name}.md").read_text("utf-8") for name in ("api", "cli", "limits"))
COMMANDS = dict(cli.walk(cli.build()))


def test_the_table_of_routes_is_that_of_the_service(server):
    def general(path):
        return re.sub(rf"/({'|'.join(OP_NAMES)})\b", "/{op}", re.sub(r"\w+_id", "id", path))

    paths = server.http.get("/openapi.json").json()["paths"]
    served = {f"{method.upper()} {general(path)}" for path, methods in paths.items() for method in methods}
    table = API.partition("\n## ")[0]
    assert set(re.findall(r"`((?:GET|POST) /\S*)`", table)) == served | {
        "GET /",
        "GET /docs",
        "GET /openapi.json",
    }


@pytest.mark.parametrize(
    "fields",
    [
        Answer.__annotations__,
        *(kind.model_fields for kind in (Preference, sweeps.SweepRequest, results.ResultQuery)),
    ],
    ids=["answer", "preference", "sweep", "query"],
)
def test_every_field_has_an_entry(fields):
    assert [name for name in fields if f"`{name}`" not in API] == []


def test_every_metric_has_an_entry(server):
    names = re.findall(r"# TYPE (\w+)", server.http.get("/metrics").text)
    assert len(names) >= 8
    assert [name for name in names if f"`{name}`" not in API and not name.endswith("_created")] == []


def test_the_sections_are_the_commands():
    assert sorted(re.findall(r"^## `(.*)`", CLI, re.MULTILINE)) == sorted(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_section_names_its_commands_options_and_each_is_a_variable(name):
    section = CLI.partition(f"## `{name}`")[2].partition("\n## ")[0]
    options = [option for option in COMMANDS[name].params if isinstance(option, TyperOption)]
    assert set(re.findall(r"`(--[\w-]+)", section)) == {option.opts[0] for option in options}
    for option in options:
        suffix = option.opts[0][1:].upper().replace("-", "_")
        own = f"TILEWRIGHT_{name.split()[-1].upper()}{suffix}"
        assert option.envvar == (own if f"`{own}`" in CLI else f"TILEWRIGHT{suffix}")
        assert option.help


def test_the_table_of_limits_holds_the_values_in_force():
    stated = re.findall(r"\| ([\d,]+) \|", LIMITS.partition("## Limits")[2])
    assert [int(value.replace(",", "")) for value in stated] == [
        *(
            body.MAX_BODY_BYTES,
            body.MAX_LIST_BODY_BYTES,
            json_text.MAX_PART_BYTES,
            json_text.MAX_VALUES,
            MAX_NESTING,
            files.MAX_TEXT,
            profiles.MAX_PROFILE_BYTES,
            profiles.MAX_DISTINCT,
            sweep_files.MAX_UPLOADED_LINES,
        ),
        *(values.MAX_RANK, values.MAX_INTEGER, values.MAX_TENSOR_BYTES, workloads.MAX_NAME_LENGTH),
        *(sweeps.MAX_WORKLOADS, sweeps.MAX_TRIALS, sweeps.MAX_SECONDS, sweeps.MAX_QUEUED),
        *(cpu_runs.MAX_CHECKED_BYTES, cpu_runs.MAX_RUNNING, cpu_runs.MAX_WAITING, cpu_runs.RUN_DEADLINE_S),
        *(results.MAX_PAGE, wanted.MAX_WANTED, shortcut.CACHED_ANSWERS),
    ]
