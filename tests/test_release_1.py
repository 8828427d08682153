"""A program that was written against release 1 keeps working. Its columns are checked in workflow/test_example.py."""

import pytest
import surface
from support import RELEASE_1, ROOT

from trimtab.balancers.names import built_in_names


def test_every_command_keeps_its_flags_and_arguments():
    now = surface.flags()
    lost = {command: set(flags) - set(now.get(command, [])) for command, flags in RELEASE_1["flags"].items()}
    assert {command: flags for command, flags in lost.items() if flags} == {}


def test_every_config_key_and_choice_stays():
    # The schema lists no strategies, since a user's own may stand there too.
    keys = ("replay.strategies", "alibaba.replay.strategies")
    strategies = {f"{key} = {name}" for key in keys for name in built_in_names()}
    assert sorted(set(RELEASE_1["config_keys"]) - set(surface.config_keys(ROOT)) - strategies) == []


@pytest.mark.slow
def test_every_rule_and_target_keeps_its_name(tmp_path):
    (tmp_path / "config").symlink_to(ROOT / "config")
    (tmp_path / "resources").symlink_to(ROOT / "resources")
    assert sorted(set(RELEASE_1["rules"]) - set(surface.rules(ROOT, tmp_path))) == []


def test_every_public_name_keeps_its_leading_parameters():
    now = surface.functions()
    for name, parameters in RELEASE_1["functions"].items():
        assert now[name][: len(parameters)] == parameters, name
