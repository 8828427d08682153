"""Series that would be one grey on paper differ in something else, in the legend and in the panel alike."""

from itertools import combinations

import pytest
from ranked_runs import analysed
from support import RESOURCES

from trimtab import api
from trimtab.report.figures import render
from trimtab.report.figures.greyscale import look_alike
from trimtab.studies import study_named


def drawn(result, name, monkeypatch):
    monkeypatch.setattr(render, "saved", lambda figure, suffix: figure)
    kind = study_named(result.study).figures()[name]
    figure = render.render(kind, kind.rows_of(result), result, 3.4, ["png"])["png"]
    keys = figure.legends[0].legend_handles
    assert not any(look_alike(*pair) for pair in combinations(keys, 2))
    return figure.axes[0], keys


@pytest.mark.parametrize("name", ["work-and-waiting", "rank-timeline"])
def test_areas_get_the_hatch_of_their_key(name, monkeypatch):
    axes, [work, late_sender, *_] = drawn(analysed(RESOURCES / "chain/slow.paje.gz"), name, monkeypatch)
    hatches = {
        tuple(area.get_facecolor()[0]): area.get_hatch() for area in axes.collections if len(area.get_facecolor())
    }
    assert hatches[work.get_facecolor()] is None
    assert hatches[late_sender.get_facecolor()] == late_sender.get_hatch() is not None


def test_lines_get_the_shape_of_their_key(monkeypatch):
    result = api.replay(RESOURCES / "stencil3d", strategies=["none", "greedy", "greedy-refine"], migration_cost=0)
    axes, keys = drawn(result, "max-load-by-phase", monkeypatch)
    assert {(key.get_color(), key.get_marker()) for key in keys} == {
        (one.get_color(), one.get_marker()) for one in axes.lines
    }
