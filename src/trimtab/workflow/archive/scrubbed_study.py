"""A copy of a study that is fit to publish. Its results are regenerated, so its manifest is that of what is packed.

Stand-ins become numbers, and a download whose address needs a secret is packed. If that changes a number in any table,
nothing is packed.
"""

import csv
import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

from trimtab.config.root import Config
from trimtab.errors import TrimtabError
from trimtab.measure.receipts import Receipt
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.programs import every_point
from trimtab.measure.settings.recipes import BUILDS
from trimtab.measure.store.campaigns import StoredCampaign, use_name
from trimtab.measure.store.folder import RecordFolder
from trimtab.measure.store.masked_copies import changed_record
from trimtab.measure.store.naming import study_folder
from trimtab.storage.files import parse_json, read_document
from trimtab.storage.folders import files_under
from trimtab.support.masking import has_placeholder, map_texts, variables_in
from trimtab.support.options import Download
from trimtab.workflow.archive.contents import (
    Contents,
    Members,
    config_text,
    files_of_a_campaign,
    given_in,
    is_kept_by_a_run,
    is_outside,
    records_jobs,
    use_of,
    users_inputs,
    without_unread_files,
)
from trimtab.workflow.archive.manifest import read_manifest
from trimtab.workflow.archive.scrubbing import Scrubber, hosts_in_a_list
from trimtab.workflow.bundle import LOCAL_CONFIG, STORE
from trimtab.workflow.freshness.records import wanted_by
from trimtab.workflow.layout import Layout, is_packaged, located, portable

_OUTSIDE = Path("outside")
_DOWNLOADED = Path("downloaded")
_DIGEST = re.compile(r"(?<=-)[0-9a-f]{12}(?=\.json)")
_BUILD_KEY = re.compile(rf"(?<={re.escape(str(BUILDS))}/)[0-9a-f]+")
_NUMBER = re.compile(r"-?\d[\d.e+-]*")


def needs_scrubbing(contents: Contents, config: Config) -> bool:
    scrubber = Scrubber(withheld=contents.measured.withheld)
    given = [given_in(config), contents.left_out]
    stored = [place for place in contents.members if place.is_relative_to(STORE)]
    records = [parse_json(read_document(place), place) for place in stored if not is_kept_by_a_run(place)]
    return (
        bool(variables_in(given))
        or scrubber.tree([given, records]) != [given, records]
        or any(scrubber.kept(place) != place for place in stored if is_kept_by_a_run(place))
    )


class ScrubbedStudy:
    def __init__(
        self, original: Contents, config: Config, scrubber: Scrubber, folder: Path, is_anonymous: bool
    ) -> None:
        self._is_anonymous = is_anonymous
        self._original = original
        self._config = config
        self._scrubber = scrubber
        self._folder = folder
        self._layout = Layout(Path.cwd())
        self._packed: set[Path] = set()
        self._left_out: list[str] = []

    def contents(self) -> Contents:
        self._add_inputs()
        given = map_texts(self._with_local_downloads(given_in(self._config)), self._with_its_new_place)
        given = self._scrubber.tree(given)
        builds = self._add_records(Config.checked(given, "the config without its names"))
        self._add(LOCAL_CONFIG, config_text(map_texts(given, lambda text: builds.get(text, text))))
        self._regenerate()
        manifest = read_manifest(self._folder / self._layout.manifest)
        if _numbers_in(manifest.outputs, self._folder) != _numbers_in(self._original.manifest.outputs, Path()):
            raise TrimtabError(f"nothing was packed, since the numbers change without {self._removed()}")
        published = manifest.model_dump_json()
        if self._scrubber.names(published) != published:
            raise TrimtabError(f"nothing was packed, since the manifest would still hold one of {self._removed()}")
        with chdir(self._folder):
            manifest = without_unread_files(manifest)
        members: Members = {place: self._folder / place for place in self._packed}
        return Contents(manifest, members, self._left_out, self._original.measured)

    def _removed(self) -> str:
        return ", ".join(["the home paths", *self._scrubber.aliases])

    def _add(self, place: Path, source: Path | bytes) -> None:
        (self._folder / place).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(source, bytes):
            (self._folder / place).write_bytes(source)
        else:
            shutil.copyfile(source, self._folder / place)
        self._packed.add(place)

    def _place_of(self, name: str) -> Path:
        path = Path(self._scrubber.text(name))
        if not is_outside(name):
            return path
        return _OUTSIDE.joinpath(*({"/": "", "~": "home", "..": "up"}.get(part, part) for part in path.parts))

    def _add_inputs(self) -> None:
        for name in users_inputs(self._original.manifest):
            file, place = located(name), self._place_of(name)
            if name not in self._original.left_out:
                self._add(place, self._scrubber.input(file) if self._is_anonymous else file)
                continue
            self._left_out.append(str(place))
            (self._folder / place).parent.mkdir(parents=True, exist_ok=True)
            if file.suffix == ".py":  # a link would be followed, and the manifest would name its target
                shutil.copyfile(file, self._folder / place)
            else:
                (self._folder / place).symlink_to(file.absolute())

    def _with_its_new_place(self, text: str) -> str:
        """Return a value of the config, which may be the path of a source, or that and the name of a function."""
        if text.startswith(("/", "~/", "../")):
            for path in (text, text.rpartition(":")[0]):
                name = portable(self._layout.path_of(path))
                if name in self._original.manifest.listed and not is_packaged(name):
                    return str(self._place_of(name)) + text.removeprefix(path)
        return text

    def _with_local_downloads(self, tree: Any) -> Any:
        """Pack the downloads whose addresses a reviewer cannot be given."""
        entries = tree if isinstance(tree, list) else [tree]
        if entries and all(isinstance(entry, dict) and entry.keys() == {"url", "sha256"} for entry in entries):
            files = [Download(**entry) for entry in entries]
            if not any(has_placeholder(file.url) or self._scrubber.text(file.url) != file.url for file in files):
                return tree
            top = self._layout.downloads(files).parent
            for file in files_under(self._layout.downloads(files)):
                place = self._place_of(str(_DOWNLOADED / file.relative_to(top)))
                self._add(place, self._scrubber.input(file) if self._scrubber.aliases else file)
            return str(_DOWNLOADED / self._layout.path_of(files).relative_to(top))
        if isinstance(tree, dict):
            return {key: self._with_local_downloads(value) for key, value in tree.items()}
        return [self._with_local_downloads(item) for item in tree] if isinstance(tree, list) else tree

    def _add_records(self, scrubbed: Config) -> dict[str, str]:
        """Put each campaign where the new settings look for it, and return the new labels of the builds."""
        owners: dict[Path, Path] = {}
        builds = {}
        for old, new in zip(records_jobs(self._config), records_jobs(scrubbed), strict=True):
            campaign = Receipt.read(old.output).campaign
            if campaign is None:
                continue
            settings = wanted_by(new).settings
            keys = {}
            if isinstance(before := wanted_by(old).settings, Campaign) and isinstance(settings, Campaign):
                keys = _new_keys(before, settings)
                if old.size and campaign.parent != study_folder(STORE, before, old.node, may_measure=False).path:
                    settings = settings.of_size(new.size)
            study = study_folder(self._folder / STORE, settings, new.node, may_measure=False).path
            place = study.relative_to(self._folder) / self._scrubber.text(campaign.name)
            while owners.setdefault(place, campaign) != campaign:  # the studies differed in a home alone
                place = place.with_name(f"{place.name}-other")
            if not (self._folder / place).exists():
                self._add_campaign(campaign, place, keys)
            for use in use_of(campaign, old):
                self._add(place.parent / f"{use_name(new.name, 1)}.json", _naming(use, place.name))
            if build := getattr(settings, "build", None):
                builds[build] = StoredCampaign(RecordFolder(self._folder / place)).build_label()
        return builds

    def _add_campaign(self, campaign: Path, place: Path, keys: dict[str, str]) -> None:
        """Add its records, without the digests of old names and paths, from which those could be guessed."""

        def scrubbed(record: Any) -> Any:
            if origin := record.get("origin"):
                origin["record"] = origin["record"].partition("/")[2]
            if self._is_anonymous and record.get("nodes"):  # Slurm writes gpu[1-2], where no name is whole
                record["nodes"] = ",".join(hosts_in_a_list(record["nodes"]))
            text = _BUILD_KEY.sub(lambda key: keys.get(key[0], key[0]), json.dumps(record))
            return self._scrubber.tree(json.loads(text))

        for number, file in enumerate(files_of_a_campaign(campaign)):
            name = str(file.relative_to(campaign))
            if is_kept_by_a_run(file):
                content = self._scrubber.input(file) if self._is_anonymous else self._scrubber.kept(file)
                self._add(place / self._scrubber.text(name), content)
            else:
                self._add(place / _DIGEST.sub(f"{number:05d}", name), changed_record(file, scrubbed))

    def _regenerate(self) -> None:
        shutil.copytree(self._layout.results, self._folder / self._layout.results)  # so that only what changed reruns
        command = [sys.executable, "-m", "trimtab", "run", "regenerate"]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, errors="replace")
        if done.returncode:
            cause = done.stderr.strip().partition("\n")[0].removeprefix("trimtab: ")
            raise TrimtabError(f"nothing was packed, since the study fails without {self._removed()}: {cause}")


def _new_keys(old: Campaign, new: Campaign) -> dict[str, str]:
    """Return the new name of each build's folder, by its old one."""
    recipes = [(one.recipe, other.recipe) for one, other in zip(every_point(old), every_point(new), strict=True)]
    return {before.key: after.key for before, after in recipes if before and after}


def _naming(use: Path, campaign: str) -> bytes:
    return changed_record(use, lambda record: record | {"campaign": campaign})


def _numbers_in(outputs: dict[str, str], folder: Path) -> Counter[str]:
    return Counter(cell for name in outputs for cell in _cells(folder / name) if _NUMBER.fullmatch(cell))


def _cells(table: Path) -> Iterator[str]:
    if table.suffix == ".csv":
        with table.open(encoding="utf-8", errors="replace", newline="") as text:
            for row in csv.reader(text):
                yield from row
