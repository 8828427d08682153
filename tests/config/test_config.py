import pytest
from support import ROOT, write

from trimtab.config import reference
from trimtab.config.figures import KINDS
from trimtab.config.root import Config
from trimtab.config.yaml_text import read_yaml
from trimtab.errors import InputError
from trimtab.measure.settings.commands import Antagonist, Client, Command
from trimtab.measure.settings.options import Campaign, Clocks
from trimtab.measure.store import naming
from trimtab.measure.store.naming import (
    NEVER_NAMED,
    NEVER_NAMED_IN_A_COMMAND,
    UNNAMED,
    UNNAMED_IN_A_COMMAND,
    study_folder,
)
from trimtab.studies import all_studies
from trimtab.workflow.sources import load_config


def parsed(tmp_path, text):
    return load_config([write(tmp_path / "config.yaml", text)], {})[0]


def test_the_reference_and_schema_are_current():
    assert (ROOT / "config/README.md").read_text() == reference.markdown(), "run python -m trimtab.config.reference"
    assert (ROOT / "config/schema.json").read_text() == reference.schema()


@pytest.mark.parametrize("path", sorted((ROOT / "config").glob("*.yaml")), ids=lambda path: path.name)
def test_the_shipped_configs_are_valid(path):
    assert list(Config.checked(read_yaml(path), path.name).results())


def test_every_kind_of_figure_can_be_declared_and_has_a_caption():
    assert len(set(KINDS)) == len(KINDS)
    for study in all_studies():
        assert set(study.figures()) == {name for name, caption in study.captions().items() if caption}


def test_a_users_config_inherits_nothing_from_the_example(tmp_path):
    assert list(parsed(tmp_path, "replay:\n  mine: {trace: x}\n").results()) == [("replay", "mine")]


def test_as_people_type_it(tmp_path):
    config = parsed(
        tmp_path,
        "\ufeffMeasure: No\r\nReplay:\r\n  007:\r\n    Trace: NO\r\n    strategies: Trim\r\n    budgets: [5 %, "
        "010]\r\n    migration-cost: 1e-3\r\n",
    )
    study = config.replay["007"]
    assert (config.measure, study.trace, study.strategies, study.budgets, study.migration_cost) == (
        False,
        "NO",
        ["trim"],
        ["5 %", 10],
        0.001,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("replay:\n  a: {trace: x, perods: 1}", "replay.a: unknown key 'perods'; did you mean 'periods'"),
        ("replay:\n  a: {trace: x}\n  a: {trace: y}", "line 3: the key 'a' is given twice"),
        ("replay:\n\ta: 1", "line 2"),
        ("replay:\n  a: {trace: x, migration_cost: '0,5'}", "replay.a.migration_cost: .*'0,5'"),
        ("cpi:\n  a: {frequencies: [2400]}", "less than or equal to 20"),
        ("cpi:\n  a: {counts: x.csv, repeats: 9}", "repeats has no effect"),
        (
            "clocks: {a: }\nfigures:\n  f: {kind: frontier, data: replay/b}",
            "there is no replay/b; the config has clocks/a",
        ),
        ("", "lists no study"),
    ],
)
def test_errors(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        parsed(tmp_path, text)


def test_the_name_of_stored_records_never_changes(tmp_path):
    """Users' measurements are found by this name in every release."""
    folder = study_folder(tmp_path, Campaign(workloads=["chase"], frequencies=[1.2, "turbo"], repeats=5), "default")
    assert str(folder.path.relative_to(tmp_path)) == "cpi/series-1/default-5f26365640e1"


def test_every_measuring_setting_has_a_line_in_the_table_of_names():
    assert {*Campaign.model_fields, *Clocks.model_fields} == {*UNNAMED, *NEVER_NAMED}
    assert set(Command.model_fields) == {"run", *UNNAMED_IN_A_COMMAND, *NEVER_NAMED_IN_A_COMMAND}
    assert set(Client.model_fields) == {"run", *naming.UNNAMED_IN_A_CLIENT}
    assert set(Antagonist.model_fields) == {"run", *naming.UNNAMED_IN_AN_ANTAGONIST, *NEVER_NAMED_IN_A_COMMAND}


@pytest.mark.parametrize(
    ("text", "hint"), [("cpi:\n\ta:\n", "indent with spaces"), ("title:\xa0A\ncpi: {a: }\n", "no-break space")]
)
def test_white_space_that_an_editor_hides_is_named(text, hint, tmp_path):
    with pytest.raises(InputError, match=hint):
        read_yaml(write(tmp_path / "config.yaml", text))
