"""The inherited variables that change a run, and keeping Snakemake from changing them."""

import json
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from trimtab.measure.settings.opened import home, path_of
from trimtab.storage.checksums import Stamp, stamp_of
from trimtab.support.masking import fingerprint, hidden

_LOCALE = ("LANG", "LC_ALL", "LC_COLLATE", "LC_CTYPE")
_TUNING = re.compile(
    r"(OMP|GOMP|KMP|MKL|OPENBLAS|BLIS|MALLOC|MIMALLOC|TCMALLOC|UCX|FI|PSM[23]|I_MPI|MPICH|MPIR_CVAR|MV2)_\w+"
    r"|(OMPI_MCA|PRTE_MCA|NCCL|STARPU|PYTORCH|XLA)_\w+|\w+_(NUM|MAX|MAXIMUM)_THREADS|\w+_VISIBLE_DEVICES"
    r"|LD_(PRELOAD|LIBRARY_PATH|BIND_NOW)|GLIBC_TUNABLES|PYTHON(PATH|HASHSEED|OPTIMIZE|MALLOC)|GO(MAXPROCS|GC|MEMLIMIT)"
    r"|CLASSPATH|JAVA_TOOL_OPTIONS|_JAVA_OPTIONS|NODE_OPTIONS|CUDA_LAUNCH_BLOCKING|MAKEFLAGS|XZ_(OPT|DEFAULTS)|"
    + "|".join(_LOCALE)
)
"""Runtimes and libraries read these, whatever the program."""
_OF_THE_SESSION = re.compile(
    r"_|(OLD)?PWD|SHLVL|SHELL|PATH|HOME|USER|LOGNAME|HOSTNAME|\w*TERM\w*|DISPLAY|COLUMNS|LINES|TE?MP(DIR)?|PS[1-4]"
    r"|(SSH|SUDO|XDG|DBUS|SLURM\w*|SNAKEMAKE|TRIMTAB|TMUX)_\w+|\w+_plm_slurm_args|I_MPI_HYDRA_BOOTSTRAP\w*"
)
"""These differ from one shell or Slurm job to the next. What PATH leads to counts in its place."""
_SET_BY_SLURM = re.compile(r"\w+_VISIBLE_DEVICES")
_CODE = {".py", ".sh", ".so", ".r", ".jl", ".pl", ".rb", ".js", ".lua", ".mk", ".cmake"}
_BUILD_FILE = re.compile(r"(GNU)?[mM]ake(file)?(\..+)?|CMakeLists\.txt")
_LARGEST_CODE_BYTES = 64 << 20
_SET_BY_SNAKEMAKE = (
    *("OMP_NUM_THREADS", "GOTO_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
    *("MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS"),
)
_USERS_VALUES = "TRIMTAB_USERS_VARIABLES"


def keep_users_variables() -> None:
    """Note the variables that Snakemake will replace, where its jobs inherit the note."""
    os.environ[_USERS_VALUES] = json.dumps({name: os.environ.get(name) for name in _SET_BY_SNAKEMAKE})


def restore_users_variables() -> None:
    for name, value in json.loads(os.environ.pop(_USERS_VALUES, "{}")).items():
        os.environ.pop(name, None)
        if value is not None:
            os.environ[name] = value


def names_in(words: Sequence[str]) -> list[str]:
    """Return the variables that a command's words read, as with `$NAME` or `environ["NAME"]`."""
    return sorted(
        set(re.findall(r"""(?:\$\{?|env\w*(?:\.get)?[(\[{]["']?)([A-Za-z_]\w*)""", "\n".join(words), re.IGNORECASE))
    )


def inherited(named: Collection[str], files: Collection[str], replaced: Collection[str]) -> dict[str, str]:
    """Return the variables that tune a runtime, the `named` ones, and those that the study's own code names."""
    tuning = _tuning()
    if files and not any("python" in name or name.endswith(".py") for name in files):
        tuning = {name: value for name, value in tuning.items() if not name.startswith("PYTHON") or name in named}
    return {name: value for name, value in (named_in_code(files, named) | tuning).items() if name not in replaced}


def _tuning() -> dict[str, str]:
    names = filter(_TUNING.fullmatch, _lasting_names())
    return {name: hidden(os.environ[name].replace(f"{home()}/", "~/")) for name in names}


def named_in_code(files: Iterable[str], besides: Collection[str] = ()) -> dict[str, str]:
    """Return the other variables that the study's own files name. Each could be a secret, so only its fingerprint."""
    names = tuple(name for name in _lasting_names() if not _TUNING.fullmatch(name))
    named = set(names).intersection(besides)
    for file in (path_of(name) for name in files if not name.startswith(("/", "~/"))):
        if (stamp := stamp_of(file)) and _is_own_code(file, stamp):
            named |= _named_in_file(file.absolute(), stamp, names)
    return {name: "<" + fingerprint(f"{name}={os.environ[name]}") + ">" for name in sorted(named)}


def _lasting_names() -> list[str]:
    names = [name for name in sorted(os.environ) if not _OF_THE_SESSION.fullmatch(name)]
    return [name for name in names if "SLURM_JOB_ID" not in os.environ or not _SET_BY_SLURM.fullmatch(name)]


def described(variables: Mapping[str, str]) -> list[str]:
    """Return the variables that a reader of the result should know of, with their values where those are stored."""
    worth_telling = [name for name in variables if name not in _LOCALE]
    return [f"{name}={variables[name]}" if _TUNING.fullmatch(name) else name for name in worth_telling]


def differing_variables(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [name for name in sorted({*before, *now}) if before.get(name) != now.get(name)]


def _is_own_code(file: Path, stamp: Stamp) -> bool:
    is_code = file.suffix.lower() in _CODE or bool(_BUILD_FILE.fullmatch(file.name)) or os.access(file, os.X_OK)
    return is_code and stamp.size <= _LARGEST_CODE_BYTES and "site-packages" not in file.parts


@cache
def _named_in_file(file: Path, stamp: Stamp, names: tuple[str, ...]) -> frozenset[str]:
    """Return the names that stand as in `$NAME`, `$(NAME)`, `getenv("NAME")` or a compiled program's strings."""
    code = file.read_bytes()
    spelt = {name: os.fsencode(name) for name in names}
    return frozenset(
        name
        for name, word in spelt.items()
        if word in code and re.search(rb"""(\$[{(]?|ENV\{|["'\0])%s(?!\w)""" % re.escape(word), code)
    )
