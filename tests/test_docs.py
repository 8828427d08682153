"""The manual's commands run, its configs are valid, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import RESOURCES, ROOT, needs, write

from trimtab import api
from trimtab.config.figures import KINDS
from trimtab.config.root import Config
from trimtab.config.yaml_text import read_yaml

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@needs("cc")
@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_examples(page, tmp_path):
    (tmp_path / "resources").symlink_to(RESOURCES)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "yaml":
            name = "config/config.yaml" if code.startswith("# config/config.yaml") else "snippet.yaml"
            Config.checked(read_yaml(write(tmp_path / name, code)), page.name)
            continue
        command = ["bash", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, code + done.stdout[-2000:] + done.stderr[-2000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_manual_names_every_figure_public_name_and_folder():
    listed = {
        "paper-figures.md": KINDS,
        "python-api.md": api.__all__,
        "architecture.md": [path.name for path in (ROOT / "src/trimtab").glob("[a-z]*") if path.suffix != ".typed"],
    }
    for page, names in listed.items():
        assert [name for name in names if name not in (ROOT / "docs" / page).read_text()] == []
