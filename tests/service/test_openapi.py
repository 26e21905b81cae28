import re

import jsonschema
import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error

from support.server import Server
from support.vectors import OP_NAMES


@pytest.fixture(scope="module")
def idle_server(tmp_path_factory):
    """With no worker, so that the sweeps that these tests start cost nothing."""
    with Server(tmp_path_factory.mktemp("idle"), "--no-worker") as server:
        yield server


@pytest.fixture(scope="module")
def document(idle_server):
    return idle_server.http.get("/openapi.json").json()


def test_every_example_fits_its_schema_and_works(idle_server, document):
    def validate(value, content):
        jsonschema.validate(value, {**content["schema"], "components": document["components"]})

    tried = set()
    for path, methods in document["paths"].items():
        content = (
            methods.get("post", {}).get("requestBody", {}).get("content", {}).get("application/json", {})
        )
        for example in content.get("examples", {}).values():
            validate(example["value"], content)
            response = idle_server.http.post(path, json=example["value"]).raise_for_status()
            found = response.json()
            validate(
                found, methods["post"]["responses"][str(response.status_code)]["content"]["application/json"]
            )
            assert found.get("ok", True)
            assert not found.get("errors")
            assert not any("error" in item for item in found.get("items", []))
            tried.add(path)
    assert tried >= {
        "/tilings",
        "/sweeps",
        *(f"/{kind}/{op}" for kind in ("tiling", "check") for op in OP_NAMES),
    }


def test_each_op_has_a_body_of_its_own_fields(document):
    fields = document["paths"]["/tiling/circular_pad"]["post"]["requestBody"]["content"]["application/json"][
        "schema"
    ]
    assert {"soc", "shape", "pad", "use", "knobs"} <= fields["properties"].keys()
    assert (fields["additionalProperties"], "soc" in fields["required"]) == (False, True)


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode), ids=lambda mode: mode.value)
def test_schemathesis_finds_no_server_error(idle_server, mode):
    schema = schemathesis.openapi.from_url(f"{idle_server.url}/openapi.json")
    operations = [found.ok() for found in schema.get_all_operations()]
    # With no worker, a stream of events would never end.
    strategies = [one.as_strategy(generation_mode=mode) for one in operations if "events" not in one.path]

    @settings(max_examples=150, phases=[Phase.generate])
    @given(st.one_of(strategies))
    def never_fails(case):
        case.call_and_validate(checks=[not_a_server_error])

    never_fails()


def test_the_docs_page_works_with_no_network(browser, idle_server):
    with browser.new_context() as context:
        page, outside = context.new_page(), []
        elsewhere = re.compile(f"^(?!{re.escape(idle_server.url)}/)")
        page.route(elsewhere, lambda route: (outside.append(route.request.url), route.abort()))
        page.set_default_timeout(120_000)
        page.goto(f"{idle_server.url}/docs")
        page.get_by_text("/tiling/clamp").first.click()
        page.get_by_role("button", name="Execute").click()
        assert '"tiling_hex"' in page.locator(".live-responses-table .microlight").first.inner_text()
    assert outside == []
