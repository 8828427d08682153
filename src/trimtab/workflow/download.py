"""Fetching the files that a config names by url and checksum."""

from collections.abc import Sequence
from pathlib import Path

import pooch

from trimtab.errors import InputError
from trimtab.options import Download


def download(files: Sequence[Download], folder: Path) -> None:
    for file in files:
        try:
            pooch.retrieve(file.url, f"sha256:{file.sha256}", file.name, folder)
        except ValueError as error:
            raise InputError(f"{file.url}: its content does not match the sha256 in the config ({error})") from None
        except OSError as error:
            raise InputError(f"{file.url}: cannot be downloaded: {error}") from None
