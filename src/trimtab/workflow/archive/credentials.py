"""Telling a file that may be a credential. A program may read one, and an archive must not hold it."""

import re
from contextlib import suppress
from pathlib import Path

from trimtab.storage.checksums import stamp_of
from trimtab.support.secret_rules import is_secret

_NAME = re.compile(
    r"\.env(\..+|rc)?|.+\.(env|pem|p12|pfx|jks|keytab|kdbx|ppk)|[._]netrc|\.(pgpass|my\.cnf|npmrc|pypirc|htpasswd|s3cfg)"
    r"|id_(rsa|dsa|ecdsa|ed25519)\w*|kubeconfig"
    r"|(.*[._-])?(pass(word|wd|phrase)s?|pw|secrets?|credentials?|creds|token|(api|access|private)[_-]?key)"
    r"(\.(txt|json|ya?ml|toml|ini|conf|cfg))?",
    re.IGNORECASE,
)
_FOLDERS = {".ssh", ".aws", ".gnupg", ".kube", ".docker", ".azure", "secrets", ".secrets"}
_LARGEST_KEY_BYTES = 16 << 10
"""A larger `.key` is a solver's input."""
_ONE_WORD = re.compile(rb"\s*(?!v?[\d.,eE+-]+\s*\Z|[\[{#]|[\w.-]+=[^=\s])[!-~]{6,200}\s*")
"""All that a password's file holds. A number, a version, a setting or a line of JSON is none."""


def looks_like_a_credential(file: Path) -> bool:
    if any(_NAME.fullmatch(path.name) or _FOLDERS & set(path.parts) for path in (file, _target(file))):
        return True
    stamp = stamp_of(file)
    if stamp is None or stamp.size > _LARGEST_KEY_BYTES:
        return False
    with suppress(OSError):
        content = file.read_bytes()
        name, _, value = content.decode(errors="replace").strip().partition("=")
        is_a_secret_setting = len(content.split()) == 1 and is_secret(name, value)
        return file.suffix == ".key" or is_a_secret_setting or bool(_ONE_WORD.fullmatch(content))
    return False


def _target(file: Path) -> Path:
    """Return where links lead. The folders above the study say nothing of its files."""
    target = file.resolve()
    return target.relative_to(Path.cwd()) if target.is_relative_to(Path.cwd()) else target
