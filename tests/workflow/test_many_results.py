"""Of many results, only the first few get the report's own figures."""

from pathlib import Path

import pytest

from trimtab.config.root import Config
from trimtab.workflow.graph import jobs_of
from trimtab.workflow.layout import Layout


@pytest.mark.parametrize(("traces", "keys", "drawn"), [(20, {}, 20), (21, {}, 5), (21, {"draw_all": True}, 21)])
def test_which_chapters_are_drawn(traces, keys, drawn):
    studies = {f"t{number}": {"trace": "t.csv"} for number in range(traces)}
    config = Config.checked({"imbalance": studies, "replay": {"r": {"trace": "loads"}}, **keys}, "config")
    chapters = [job for job in jobs_of(config, Layout(Path())).values() if job.step == "chapter"]
    assert len(chapters) == traces + 1
    assert {job.name for job in chapters if job.is_drawn} == {"r", *list(studies)[:drawn]}
