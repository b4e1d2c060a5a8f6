"""The routes that the page stands on."""

import csv
import io
import time

import numpy as np
import pytest

from app.http import cookies
from app.reports.sheets import as_csv, tables_of
from app.settings import Settings
from tests.support.report_cases import CASES, answer
from tests.support.server import ROOT
from tests.support.workbench import KEY, store, ward, with_cell
from tests.support.workloads import bandit, ended, refused, submit


def test_the_page_is_open_and_may_load_only_its_own_files(locked):
    with locked.client() as stranger:
        policy = stranger.get("/").headers["content-security-policy"]
        assert "default-src 'none'; script-src 'self'; style-src 'self';" in policy
        assert "unsafe" not in policy
        assert stranger.get("/assets/main.js").headers["cache-control"] == "no-cache"
        assert stranger.get("/assets/%2e%2e/site.py").status_code == 404


def test_a_session_stands_for_the_key_but_cannot_renew_itself(locked):
    with locked.client() as http:
        opened = http.post("/v1/session", headers={"X-API-Key": KEY.encode()})
        cookie = opened.headers["set-cookie"]
        assert ("HttpOnly" in cookie, "SameSite=lax" in cookie, "sesame" in cookie) == (1, 1, 0)
        assert http.get("/v1/session").json() == {"needs_key": True}
        refused(http.post("/v1/session"), 401, "unauthorized")
        refused(http.get("/v1/jobs", headers={"X-API-Key": "wrong"}), 401, "unauthorized")
        elsewhere = {"Origin": "http://127.0.0.1:1"}
        refused(http.delete("/v1/session", headers=elsewhere), 403, "origin_not_allowed")
        assert http.delete("/v1/session").status_code == 204
        refused(http.get("/v1/jobs"), 401, "unauthorized")


def test_a_session_ends_with_its_date_or_its_key(locked, monkeypatch):
    name = f"ope_session_{locked.settings['port']}"
    fresh, foreign = (cookies.new_session(Settings(api_key=key)) for key in (KEY, KEY * 2))
    monkeypatch.setattr(cookies, "SESSION_SECONDS", -1)
    stale = cookies.new_session(Settings(api_key=KEY))
    moved = f"{int(time.time()) + 99}.{stale.partition('.')[2]}"
    with locked.client() as http:
        for value in (fresh, foreign, stale, moved, "", "é"):
            reply = http.get("/v1/jobs", headers={"Cookie": f"{name}={value}".encode()})
            assert reply.status_code == (200 if value == fresh else 401)


def test_only_a_browser_is_sent_from_a_missing_report_to_the_page(http):
    link = f"/v1/jobs/{'0' * 32}/report"
    refused(http.get(link), 404, "job_not_found")
    moved = http.get(link, headers={"Accept": "text/html,*/*"})
    assert moved.url.join(moved.headers["location"]) == http.base_url.join(f"/#/runs/{'0' * 32}")


def test_rows_are_shown_as_the_file_has_them(http):
    rows = [["id", "dose", "note"], ["007", "1.50", "x" * 300], ["8", "", "<b>"], ["9", "oops", ""]]
    path = f"/v1/datasets/{store(http, rows)}"
    shown = http.get(f"{path}/rows").json()
    assert [shown["columns"], *shown["rows"]] == with_cell(rows, 0, "note", "x" * 200)
    assert http.get(f"{path}/rows?offset=2&limit=5").json()["rows"] == rows[3:]
    assert http.get(f"{path}/rows?offset=3").json()["rows"] == []
    refused(http.get("/v1/datasets/nothing/rows"), 404, "dataset_not_found")


def test_matrices_and_columns_of_other_lengths_can_be_looked_at(http):
    file = io.BytesIO()
    np.savez(file, reward=[1.5, np.nan, 3], obs=np.arange(24).reshape(3, 8), length=[1, 2])
    sent = http.post(
        "/v1/datasets", content=file.getvalue(), headers={"Content-Type": "application/x-npz"}
    )
    path = f"/v1/datasets/{sent.json()['id']}"
    assert http.get(f"{path}/rows?limit=2").json()["rows"] == [
        ["1.5", "[0, 1, 2, 3, 4, 5, …]", None],
        ["", "[8, 9, 10, 11, 12, 13, …]", None],
    ]
    assert http.get(f"{path}/guesses").json()["stored"]["reward"] == "reward"


def test_a_columns_values_are_listed(http):
    path = f"/v1/datasets/{store(http, ward())}/values"
    assert http.get(path, params={"column": "treatment"}).json() == {
        "values": ["infusion", "pills", "rest"],
        "n_values": 3,
    }
    many = http.get(path, params={"column": "Patient ID"}).json()
    assert (many["values"][8:11], len(many["values"]), many["n_values"]) == (
        ["9", "10", "11"],
        200,
        600,
    )
    assert "no such column" in refused(http.get(path, params={"column": "x"}), 422, "invalid_data")


def test_the_clinic_example_is_the_tutorials_file(http):
    assert http.get("/v1/examples/clinic").content == (ROOT / "examples/clinic.csv").read_bytes()


def test_a_jobs_summary_and_rows_are_those_of_its_result(http):
    job = ended(http, submit(http, bandit(200)))
    path = f"/v1/jobs/{job['id']}"
    summary, (row,) = http.get(f"{path}/summary").json(), job["result"]["estimates"]
    assert f"<h1>{summary['answer']}</h1>" in http.get(job["report_url"]).text
    assert (summary["tables"], summary["request_is_whole"]) == (["estimates"], False)
    (read,) = csv.DictReader(io.StringIO(http.get(f"{path}/rows.csv").content.decode("utf-8-sig")))
    assert (list(read), float(read["value"])) == (list(row), row["value"])
    assert "has estimates" in refused(
        http.get(f"{path}/rows.csv?table=x"), 422, "invalid_parameter"
    )


@pytest.mark.parametrize(
    ("name", "case"), [key for key in CASES if key[1] in ("plain", "no overlap")]
)
def test_every_result_makes_flat_sheets(name, case):
    tables = tables_of(answer(name, case)[0])
    assert tables
    for rows in tables.values():
        header, *read = csv.reader(io.StringIO(as_csv(rows).decode("utf-8-sig")))
        assert len(read) == len(rows)
        assert all(len(row) == len(header) and "{" not in "".join(row) for row in read)


def test_no_cell_is_a_formula_and_numbers_stay_numbers():
    texts = ["=1+1", "+1", "-1+1", "@A1", "\t=1", " =1"]
    sheet = as_csv([{"name": text, "value": -1.5} for text in [*texts, "a;=1"]]).decode("utf-8-sig")
    assert sheet.split("\r\n")[1:-1] == [*(f'"\'{text}",-1.5' for text in texts), '"a;=1",-1.5']
