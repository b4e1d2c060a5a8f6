"""What docs/how-to/share-results.md tells a Grafana panel to ask for is there."""

import json
import re

import pytest

from tests.support.report_cases import answer
from tests.support.server import ROOT

MANUAL = (ROOT / "docs/how-to/share-results.md").read_text(encoding="utf-8")


def test_the_documented_query_finds_its_columns(http):
    query = json.loads(re.search(r"```json\n(.*?)```", MANUAL, re.DOTALL)[1])
    file = (ROOT / "examples" / "clinic.csv").read_bytes()
    dataset = http.post("/v1/datasets", content=file, headers={"content-type": "text/csv"}).json()
    options = query["url_options"]
    reply = http.request(
        options["method"],
        query["url"],
        content=options["data"].replace("${dataset}", dataset["id"]),
        headers={"content-type": options["body_content_type"]},
    )
    row = reply.json()[query["root_selector"]][0]
    for column in query["columns"]:
        assert isinstance(row[column["selector"]], {"string": str, "number": float}[column["type"]])


@pytest.mark.parametrize(
    ("name", "root", "columns"), re.findall(r"\| `(\S+)` \| `result\.(\S+)` \| (.*) \|", MANUAL)
)
def test_each_documented_root_has_its_columns(name, root, columns):
    node = answer(name, "plain")[0]
    for step in re.findall(r"\w+", root):
        node = node[int(step) if step.isdigit() else step]
    row = node[0] if isinstance(node, list) else node
    assert set(re.findall(r"\w+", columns)) <= row.keys()
