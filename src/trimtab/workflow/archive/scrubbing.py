"""Taking out of a text or a file what must not be published, and for double-blind review the names too."""

import gzip
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import brotli
import pandas as pd

from trimtab.errors import InputError
from trimtab.host.machine import host_name
from trimtab.measure.store.campaigns import StoredCampaign
from trimtab.measure.store.folder import RecordFolder
from trimtab.readers.recording import format as raw
from trimtab.readers.recording.decoding import with_other_texts
from trimtab.readers.recording.index import Index
from trimtab.readers.recording.streams import skimmed
from trimtab.storage.files import open_bytes, reading
from trimtab.support.homes import ANY_HOME, own_home, without_places
from trimtab.support.masking import MASKED, STAND_IN, UNMISTAKABLE, known_values, without_known_secrets
from trimtab.support.names import natural_key
from trimtab.support.options import slug
from trimtab.support.secret_rules import TOKEN_SHAPES, spans_in_text
from trimtab.workflow.archive.manifest import Manifest

_NAMES_NOBODY = re.compile(
    r"(root|user|admin|ubuntu|runner|home|localhost|host|node|machine|rank|process|worker|all|default|m|p|pe)[-_]?\d{0,2}"
    r"|anon(host|user)\d+|[\d_-]*|.",
    re.IGNORECASE,
)
_HOST_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
_STATED_HOST = re.compile(r'(?i)"(?:host_?name|host|node_?name|instance)"\s*:\s*"([\w.-]+)(?::\d+)?"')
_DOMAIN = r"(?:[.@](?:[\w-]+\.)*(?:edu|gov|org|com|net|internal))?"
_CLOSED_FORMATS = (".otf2", ".parquet", ".tar.gz")
"""They hold names where these cannot be found, or not be changed."""
_FINGERPRINT = re.compile(rf"{STAND_IN.pattern}|\A<[0-9a-f]{{10}}>\Z")
"""Of a secret, or of an inherited variable."""
_MOST_LINE_BYTES = 1 << 24
_HOST_RANGE = re.compile(r"([\w.-]*)\[([\d,-]+)\]([\w.-]*)")
WITHHELD = "withheld"
"""Takes the place of a credential's checksum."""


class Scrubber:
    """Numbers the stand-ins, so that they say nothing of their secrets, and replaces homes and the given names."""

    def __init__(
        self, users: Collection[str] = (), hosts: Collection[str] = (), withheld: Collection[str] = ()
    ) -> None:
        self._withheld = withheld
        self.aliases = _aliases("anonuser", users) | _aliases("anonhost", hosts)
        for host in sorted(self.aliases.keys() & set(hosts)):
            for form in (slug(host), host.partition(".")[0]):  # as in a campaign's folder, and without its domain
                if not _NAMES_NOBODY.fullmatch(form):
                    self.aliases.setdefault(form, self.aliases[host])
        names = "|".join(map(re.escape, sorted(self.aliases, key=len, reverse=True))) or "(?!)"
        self._names = re.compile(rf"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))({names}){_DOMAIN}(?![A-Za-z0-9])")
        self._numbers: dict[str, int] = {}

    def text(self, text: str) -> str:
        return self.names(without_places(_FINGERPRINT.sub(self._numbered, text)))

    def names(self, text: str) -> str:
        return self._names.sub(lambda found: self.aliases[found[1]], text)

    def _numbered(self, found: re.Match[str]) -> str:
        return f"{MASKED}-{self._numbers.setdefault(found[0], len(self._numbers) + 1):010d}"

    def tree(self, tree: Any) -> Any:
        if isinstance(tree, dict):
            return {self.text(key): self.tree(value) for key, value in tree.items()}
        if isinstance(tree, list):
            return [self.tree(item) for item in tree]
        if not isinstance(tree, str):
            return tree
        return WITHHELD if tree in self._withheld else self.text(tree)

    def kept(self, file: Path) -> Path | bytes:
        """Return what a run kept, without stand-ins and homes where its format allows that, or else the file itself."""
        if file.name.lower().endswith(_CLOSED_FORMATS):
            return file
        content = self.input(file)
        if isinstance(content, bytes) and file.suffix.lower() == ".gz":
            return file if gzip.decompress(content) == b"".join(_unpacked(file)) else content
        return file if isinstance(content, bytes) and content == file.read_bytes() else content

    def input(self, file: Path) -> Path | bytes:
        """Return an input without names and homes, or the file itself if it has none."""
        advice = "make tables of it with `trimtab convert`, and name those in the config"
        if file.name.lower().endswith(_CLOSED_FORMATS):
            raise InputError(f"{file}: the names in this format cannot be removed; {advice}")
        if file.suffix == raw.SUFFIX:
            return with_other_texts(file, self.text)
        content = b"".join(_unpacked(file))
        text = _as_text(content)
        if b"\0" in content:
            if name := next((name for name in self._names.findall(text) if len(name) > 3), None):
                raise InputError(f"{file}: holds the name {name}, and is no text; {advice}")
            return file
        changed = self.text(text).encode(errors="surrogateescape")
        if file.suffix.lower() == ".gz":  # its header may hold a name too
            return gzip.compress(changed, 6, mtime=0)
        if changed == content:
            return file
        return brotli.compress(changed, quality=5) if _from_brotli(file) else changed


def _aliases(prefix: str, names: Iterable[str]) -> dict[str, str]:
    """Return an alias for each name, in the same order, so that sorted results keep theirs."""
    telling = sorted({name for name in names if not _NAMES_NOBODY.fullmatch(name)}, key=natural_key)
    return {name: f"{prefix}{number}" for number, name in enumerate(telling, 1)}


def anonymising(manifest: Manifest, files: Collection[Path], config: str, withheld: Collection[str]) -> Scrubber:
    """Return a scrubber of this user and host, and of all those that these files and the results name."""
    home = own_home()
    users = {os.environ.get(name, "") for name in ("USER", "LOGNAME", "SUDO_USER")} | {home.name if home else ""}
    hosts = {host_name(), *(host.name for host in manifest.hosts.values()), *_hosts_in_results(manifest)}

    def note(text: str) -> str:
        users.update(found["user"] for found in ANY_HOME.finditer(text))
        hosts.update(_STATED_HOST.findall(text))
        return text

    for job in {file.parent for file in files if file.suffix == raw.SUFFIX}:
        hosts.update(skimmed(Index(job)).text_before(raw.Record.PROCESS))
    for campaign in (StoredCampaign(RecordFolder(Path(folder))) for folder in manifest.hosts):
        hosts.update(hosts_in_a_list(campaign.plan.nodes) if campaign.folder.has("plan") else ())
    note(f"{config} {Path.cwd()}")
    for file in files:
        _visit_texts(file, note)
    return Scrubber(users, hosts, withheld)


def hosts_in_a_list(nodes: str) -> list[str]:
    """Return the names in one of Slurm's lists, such as `gpu[08-10,12],login`."""
    found = _HOST_RANGE.search(nodes)
    if found is None:
        return [name for name in nodes.split(",") if name]
    before, after = nodes[: found.start()], nodes[found.end() :]
    rest_of_the_name = re.split(r",(?![^\[]*\])", after, maxsplit=1)[0]
    names = []
    for first, _, last in (span.partition("-") for span in found[2].split(",")):
        for number in range(int(first), int(last or first) + 1):
            names += hosts_in_a_list(f"{found[1]}{number:0{len(first)}d}{found[3]}{rest_of_the_name}")
    return [*hosts_in_a_list(before), *names, *hosts_in_a_list(after.removeprefix(rest_of_the_name))]


def _hosts_in_results(manifest: Manifest) -> Iterator[str]:
    """Yield the nodes that the readers found. A Chrome trace's node is its file's name, which is no host."""
    of_files = {Path(name).name.removesuffix(".gz").removesuffix(".json") for name in manifest.inputs}
    for table in map(Path, manifest.outputs):
        if table.name in ("nodes.csv", "resources.csv", "runs.csv") and table.stat().st_size:
            cells = pd.read_csv(table, usecols=lambda name: name in ("host", "node"), dtype=str, keep_default_na=False)
            yield from filter(_HOST_NAME.fullmatch, set(cells.to_numpy().ravel()) - of_files)


def refuse_secrets_in(file: Path) -> None:
    """Raise if an input holds a secret. Masking it there could change a result."""
    values = [value for value in known_values() if len(value) >= UNMISTAKABLE]
    sets_variables = file.name.startswith(".") or file.suffix == ".env"

    def check(text: str) -> str:
        if (
            TOKEN_SHAPES.search(text)
            or any(value in text for value in values)
            or (sets_variables and spans_in_text(text))
        ):
            raise InputError(f"{file}: this input holds a token or password, so nothing was packed; take it out")
        return text

    _visit_texts(file, check)


def holds_a_secret(file: Path) -> bool:
    """Return whether a file may hold one. This is stricter than for an input, since such a file is only left out."""
    try:
        refuse_secrets_in(file)
        return any(without_known_secrets(text) != text for text in map(_as_text, _unpacked(file)))
    except InputError:  # also where it cannot be unpacked, and so not searched
        return True


def _visit_texts(file: Path, visit: Callable[[str], str]) -> None:
    if file.suffix == raw.SUFFIX:
        with_other_texts(file, visit)
    else:
        for piece in _unpacked(file):
            visit(_as_text(piece))


def _unpacked(file: Path) -> Iterator[bytes]:
    if content := _from_brotli(file):
        yield content
        return
    with reading(file), open_bytes(file) as stream:
        while piece := stream.read(_MOST_LINE_BYTES):
            yield piece + stream.readline(_MOST_LINE_BYTES)


def _from_brotli(file: Path) -> bytes | None:
    """vt compresses its files whether or not their names say so."""
    if file.name.lower().endswith((".br", ".json")):
        with suppress(brotli.error):
            return brotli.decompress(file.read_bytes())
    return None


def _as_text(content: bytes) -> str:
    return content.decode(errors="surrogateescape")
