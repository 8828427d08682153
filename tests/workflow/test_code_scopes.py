"""An edit of the analysis reruns it, and an edit of only words or figures does not."""

from pathlib import Path

import grimp
import pytest

from trimtab.studies import study_names
from trimtab.workflow.freshness.code import only_presents


@pytest.mark.parametrize(
    "file",
    [
        "report/latex.py",
        "studies/replay/findings.py",
        "studies/replay/cost_findings.py",
        "studies/replay/figures/frontier.py",
        "analysis/placements/words.py",
        "analysis/placements/figure_parts.py",
        "support/palette.py",
    ],
)
def test_words_and_figures_are_outside_the_analysis(file):
    assert only_presents(Path(file))


def test_all_that_an_analysis_imports_is_inside_it():
    graph = grimp.build_graph("trimtab", exclude_type_checking_imports=True, cache_dir=None)
    found_by_name = graph.find_descendants("trimtab.readers") | graph.find_descendants("trimtab.balancers")
    studies = {f"trimtab.studies.{name}.{part}" for name in study_names() for part in ("run", "study", "stored")}
    roots = {"trimtab.execute", *found_by_name, *(studies & graph.modules)}
    imported = roots.union(*map(graph.find_upstream_modules, roots))
    # A strategy takes its colour from the palette, and no number.
    files = [Path(*module.split(".")[1:]) for module in sorted(imported - {"trimtab", "trimtab.support.palette"})]
    assert [file for file in files if only_presents(file)] == []
