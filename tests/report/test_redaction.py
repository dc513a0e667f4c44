import re
from dataclasses import replace

import pandas as pd
import pytest

from p2p_models.report.blocks import Table
from p2p_models.report.html import write_report
from p2p_models.report.redaction import SessionRedactor, redact_study
from tests.report import made_up

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return made_up.dataset(tmp_path_factory.mktemp("study"), "clinic", 8, failing=2)


def rename_sessions(dataset, labels):
    tables = {name: getattr(dataset, name) for name in ("scans", "qc", "volumes", "coverage")}
    renamed = {name: table.replace({"session": labels}) for name, table in tables.items()}
    return replace(dataset, **renamed)


def test_no_file_of_the_report_has_a_scan_date(dataset, tmp_path):
    dated = rename_sessions(dataset, {"0": "20110304", "1": "4Mar2012"})
    reason = "no series of 2011-03-04 in /data/2011-03-04_10_11_12.0: it has 20110304"
    dated = replace(dated, qc=dated.qc.assign(reason=dated.qc["reason"].mask(pd.notna, reason)))
    write_report(made_up.study([dated]), tmp_path / "report.html")
    for path in (tmp_path / "report.html", *(tmp_path / "report").iterdir()):
        assert not re.search("2011-?03-?04|4Mar2012", path.name + path.read_text("utf-8")), path
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "sub-0001_ses-#2 (AD)" in page
    assert "no series of [date]" in page


@pytest.mark.parametrize(
    ("label", "is_date"),
    [
        *[(label, True) for label in ("20110304T1011", "3411", "04Mar11", "40606", "MR110304")],
        *[(label, False) for label in ("M012", "d0123", "dminus0002", "age70p20", "baseline")],
    ],
)
def test_only_a_session_that_may_be_a_date_is_numbered(dataset, label, is_date):
    redactor = SessionRedactor(made_up.study([rename_sessions(dataset, {"1": label})]))

    def build_table(session):
        name = f"sub-0003_ses-{session}"
        data = pd.DataFrame({"subject": ["0003"], "session": session, "file": f"{name}_sa.nii"})
        return Table("rollout", name, data, "", data)

    (table,) = redactor.redact_blocks([build_table(label)])
    expected = build_table("#2" if is_date else label)
    assert table.caption == expected.caption
    assert table.data.equals(expected.data)
    assert table.shown.equals(expected.shown)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("taken 3/4/2011, 04.03.11 or 4 March 2011", "taken [date], [date] or [date]"),
        ("MR_20120506101112131_S9 of Mar 4, 2011", "MR_[date]_S9 of [date]"),
        ("correlation is 0.20110304 in 256 x 256", "correlation is 0.20110304 in 256 x 256"),
    ],
)
def test_dates_in_reasons_are_replaced(dataset, text, expected):
    study = made_up.study([replace(dataset, qc=dataset.qc.assign(reason=text))])
    assert set(redact_study(study).datasets[0].qc["reason"]) == {expected}
