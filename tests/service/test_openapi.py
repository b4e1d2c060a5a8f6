"""The OpenAPI document tells the truth, and /docs works without the internet."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from app.analyses import ANALYSES
from app.examples import EXAMPLES
from tests.support.fuzz import fuzz
from tests.support.server import Server
from tests.support.workbench import store_examples
from tests.support.workloads import refused


def test_every_reference_resolves_and_every_analysis_has_examples(http):
    reply = http.get("/openapi.json")
    document = reply.json()
    names = set(re.findall(r'"\$ref":"([^"]+)"', reply.text))
    assert names <= {f"#/components/schemas/{name}" for name in document["components"]["schemas"]}
    for analysis in ANALYSES:
        for path in (f"/v1/{analysis.name}", f"/v1/{analysis.name}/jobs"):
            body = document["paths"][path]["post"]["requestBody"]
            assert body["content"]["application/json"]["examples"]


def test_every_field_and_parameter_is_described(http):
    document = http.get("/openapi.json").json()
    fields = [
        (title, name, field)
        for title, schema in document["components"]["schemas"].items()
        for name, field in schema.get("properties", {}).items()
    ]
    fields += [
        (path, parameter["name"], parameter)
        for path, operations in document["paths"].items()
        for operation in operations.values()
        for parameter in operation.get("parameters", ())
    ]
    assert len(fields) > 500
    assert [(owner, name) for owner, name, field in fields if not field.get("description")] == []


def test_every_named_example_runs_once_the_example_logs_are_stored(http):
    store_examples(http)
    paths = http.get("/openapi.json").json()["paths"]
    for path in (f"/v1/{analysis.name}" for analysis in ANALYSES):
        examples = paths[path]["post"]["requestBody"]["content"]["application/json"]["examples"]
        assert {name.partition(": ")[0] for name in examples} == {"Inline", "Dataset"}
        for name, example in examples.items():
            reply = http.post(path, json=example["value"])
            assert reply.status_code == 200, reply.text
            assert bool(reply.json()["dataset_id"]) == name.startswith("Dataset")


def test_a_dataset_id_added_to_an_inline_example_is_refused(http):
    store_examples(http)
    for analysis in ANALYSES:
        for body in analysis.request.model_json_schema()["examples"]:
            for name in EXAMPLES:
                reply = http.post(
                    f"/v1/{analysis.name}", json=body | {"dataset_id": f"example-{name}"}
                )
                assert "dataset_id: " in refused(reply, 422, "invalid_request"), reply.text


def test_schemathesis_finds_no_500_and_no_reply_off_the_schema():
    code, report, failures = fuzz("--phases=examples,fuzzing", "--max-examples=5", "--seed=0")
    assert (code, failures) == (0, []), report


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_docs_page_runs_an_example_with_the_key_and_calls_nobody_else(tmp_path):
    with Server(tmp_path, api_key="open sesame", workers=0) as server, sync_playwright() as tool:
        page = tool.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(90_000)
        urls = []
        page.on("request", lambda request: urls.append(request.url))
        page.goto(f"{server.url}/docs")
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".auth-container input").fill("open sesame")
        page.locator(".auth-btn-wrapper .authorize").click()
        page.locator(".auth-btn-wrapper .btn-done").click()
        page.locator('[data-path="/v1/estimates"]').click()
        with page.expect_response(f"{server.url}/v1/estimates") as reply:
            page.get_by_role("button", name="Execute").click()
        assert reply.value.status == 200
        expect(page.locator(".live-responses-table")).to_contain_text("n_trajectories")
        assert all(url.startswith((server.url, "data:", "blob:")) for url in urls)
