"""Building one variant of a program, unless its last build still holds.

Old products are dated back first, so that make applies new flags. The command runs once more if it kept a compiled file
that it did not make, or if a source was edited meanwhile. A product that the user has edited counts as a source.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from trimtab.errors import HostError
from trimtab.host import tools
from trimtab.host.machine import host_name
from trimtab.host.processes import Finished, following, hand_to_user, run, scratch_folder
from trimtab.host.tracer import Touch, read_log
from trimtab.measure.settings.build import refuse_what_cannot_start
from trimtab.measure.settings.opened import Opened, is_outside_the_study, name_of, opened_by, path_of, written_by
from trimtab.measure.settings.programs import Program
from trimtab.measure.settings.recipes import (
    OWN_FOLDERS,
    Built,
    Recipe,
    builds_in_the_study,
    files_of_input,
    products_in_the_study,
)
from trimtab.measure.settings.variables import differing_variables, named_in_code, names_in
from trimtab.storage.checksums import Checksums, Stamp, stamp_of
from trimtab.support.homes import without_places
from trimtab.support.masking import variables_in

TIMEOUT_S = 24 * 3600
_LARGEST_COPY_BYTES = 64 << 20
"""A larger file is data, and a build apart gets a link to it."""
_TOLD_LINES = 12
_COMPILED = (b"\x7fELF", b"!<ar")
_COMPILER = re.compile(
    r"([\w.-]+-)?(g?cc|[cg]\+\+|gfortran|(amd)?(clang(\+\+)?|flang)|ic[cx]|icp[cx]|ifx|ifort|nv(c|cc|c\+\+|fortran)"
    r"|hipcc|CC|ftn|rustc|javac|mpi(cc|cxx|c\+\+|fort|f90|f77))(-\d[\d.]*|\.\w+)?"
)
_BUILD_VARIABLES = (
    "CC",
    "CXX",
    "FC",
    "CFLAGS",
    "CXXFLAGS",
    "FFLAGS",
    "CPPFLAGS",
    "LDFLAGS",
    "LDLIBS",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "PKG_CONFIG_PATH",
    "OMPI_CC",
    "OMPI_CXX",
    "OMPI_FC",
    "RUSTFLAGS",
)


class _Seen(NamedTuple):
    touches: list[Touch]
    written: set[str]
    gaps: list[str]


def why_to_build(recipe: Recipe, checksums: Checksums) -> str | None:
    built = recipe.built()
    if built is None:
        return "it has not been built"
    if recipe.is_apart and recipe.top.is_dir():
        _link_the_rest(Path(), recipe.top, built.products)  # so that its runs see what has been added to the study
    sources = _checksums_of(recipe.sources(list(built.products)), checksums)
    changed = [name for name in {**built.sources, **sources} if sources.get(name) != built.sources.get(name)]
    changed += [name for name, checksum in built.products.items() if checksums.of(path_of(name)) != checksum]
    changed += built.opened.changed(checksums, on_its_host=built.host == host_name())
    changed += built.opened.missing() if built.host == host_name() else []
    # Without the value of an `{env:NAME}`, a study stays on the one that was used last.
    unset = _taken_from_the_environment(recipe) - os.environ.keys()
    changed += [
        name for name in differing_variables(built.variables, _variables(recipe, built.opened)) if name not in unset
    ]
    return f"{changed[0]} changed" if changed else None


def build(recipe: Recipe, title: str, checksums: Checksums) -> None:
    refuse_what_cannot_start([Program(title, ["sh"], recipe.inputs, recipe.cwd)])
    recipe.record.parent.mkdir(parents=True, exist_ok=True)
    _forget_cmakes_flags(recipe, checksums)
    touches, written, gaps = _build_all_of_it(recipe, title, checksums)
    _refuse_shared_products(recipe, title, written)
    products = _checksums_of(sorted(name for name in written if not is_outside_the_study(name)), checksums)
    opened = opened_by(touches, written, [], checksums).without_secrets()
    opened.gaps += gaps
    built = Built(
        host=host_name(),
        command=[without_places(word) for word in recipe.words],
        compilers=_compilers(touches),
        sources=_checksums_of(recipe.sources(list(products)), checksums),
        products=products,
        created=sorted(products.keys() & {name_of(touch.path) for touch in touches if touch.stamp is None}),
        opened=opened,
        variables=_variables(recipe, opened),
    )
    recipe.record.write_text(built.model_dump_json(indent=1) + "\n", encoding="utf-8")


def _forget_cmakes_flags(recipe: Recipe, checksums: Checksums) -> None:
    """Remove a cache that an earlier build made and this one makes again. CMake would keep a -D that has gone."""
    command = " ".join(recipe.words)
    own = recipe.built()
    for built in [] if recipe.is_apart else builds_in_the_study():
        for cache in (Path(name) for name in built.created if Path(name).name == "CMakeCache.txt"):
            folder = os.path.relpath(cache.parent, recipe.cwd or ".")
            configures_it = re.search(r"cmake +(?!--build)", command) and (folder == "." or folder in command)
            if (built == own or configures_it) and checksums.of(cache) == built.products[str(cache)]:
                cache.unlink()


def _build_all_of_it(recipe: Recipe, title: str, checksums: Checksums) -> _Seen:
    """Run its command, and again if it kept another build's product or a source was edited meanwhile."""
    earlier = recipe.built()
    products = earlier.products if earlier and not recipe.is_apart else {}
    # A product that the user has edited is a source now, which make must not replace.
    written = {name for name, checksum in products.items() if checksums.of(path_of(name)) == checksum}
    outdated = {*written, *(name for name in (*recipe.sources([]), *products) if _is_compiled(path_of(name)))}
    sources = _checksums_of(set(recipe.sources([])) - outdated, checksums)
    touches: list[Touch] = []
    while True:
        touched, wrote, gaps = _run_the_build(recipe, title, outdated)
        touches, written = (touched, wrote) if recipe.is_apart else (touches + touched, written | wrote)
        opened_to_write = {name_of(touch.path) for touch in touches if touch.use == "write"}
        now = _checksums_of(sources.keys() - opened_to_write, checksums)
        edited = {name for name, checksum in now.items() if checksum != sources[name]}
        kept = _kept_from_another_build(touched, written, checksums) - outdated
        if not kept and not edited:
            products_too = written if recipe.is_apart else written | _recorded_products(touches, checksums)
            return _Seen(touches, products_too, gaps)
        # One that changes a second time is the build's own doing, which a host without tracing cannot see.
        sources = {name: checksum for name, checksum in sources.items() if name not in edited}
        written -= edited
        outdated |= kept
        if edited and not recipe.is_apart:
            outdated |= {name for name in written if not is_outside_the_study(name)}


def _run_the_build(recipe: Recipe, title: str, outdated: Collection[str]) -> _Seen:
    """Run its command while these files of the study look old."""
    program = Program.building(recipe, title)
    sources = recipe.sources([])
    if recipe.is_apart:
        _copy_the_study(recipe, title, {*sources, *outdated})
    refuse_what_cannot_start([program])

    def own(name: str) -> Path:
        return recipe.top / name if recipe.is_apart else path_of(name)

    with _dated_back(list(map(own, outdated))), scratch_folder() as folder:
        stamps = {file: stamp_of(file) for file in map(own, sources)}
        with following(folder / "log"):
            done = run(program.line, TIMEOUT_S, environment={})
        touches, obstacle = read_log(folder / "log")
        if done.status and not obstacle:  # sudo and LeakSanitizer fail when they are followed
            obstacle = "it fails when it is followed"
            done = run(program.line, TIMEOUT_S, environment={})
        # The second kind is all that is known where the host allows no tracing.
        written = written_by(touches) | _changed_inputs(recipe, stamps)
    if done.status != 0:
        raise HostError(_failure(title, done))
    return _Seen(touches, written, [f"the files that its build opens, since {obstacle}"] if obstacle else [])


def _kept_from_another_build(touches: Sequence[Touch], written: Collection[str], checksums: Checksums) -> set[str]:
    """Return the study's products that a build looked at and left, as make does with what seems up to date."""
    recorded = _recorded_products(touches, checksums)
    kept = set()
    for name in {name_of(touch.path) for touch in touches if touch.use == "look" and touch.stamp}.difference(written):
        file = Path(name).resolve()
        own = name_of(str(file))
        is_installed = Path(own).parts[0] in OWN_FOLDERS or "site-packages" in file.parts
        if is_outside_the_study(own) or is_outside_the_study(name) or is_installed:
            continue
        if _is_compiled(file) or name in recorded:
            kept.add(own)
    return kept


def _recorded_products(touches: Sequence[Touch], checksums: Checksums) -> set[str]:
    """Return the touched files that are as some build made them, whatever its command was."""
    products = products_in_the_study()
    touched = products.keys() & {name_of(touch.path) for touch in touches}
    return {name for name in touched if checksums.of(path_of(name)) in products[name]}


def _variables(recipe: Recipe, opened: Opened) -> dict[str, str]:
    named = {*_BUILD_VARIABLES, *names_in(recipe.words), *_taken_from_the_environment(recipe)}
    return named_in_code(opened.files, named)


def _taken_from_the_environment(recipe: Recipe) -> set[str]:
    return set(variables_in([*recipe.words, *dict(recipe.env).values()]))


def refuse_other_products(recipe: Recipe, title: str, checksums: Checksums) -> None:
    built = recipe.built()
    for name, checksum in built.products.items() if built else ():
        if checksums.of(path_of(name)) != checksum and _is_compiled(path_of(name)):
            raise HostError(
                f"{name} is no longer what {title} made. If two studies build it, give each `build_apart: true`"
            )


def _checksums_of(names: Iterable[str], checksums: Checksums) -> dict[str, str]:
    return {name: checksum for name in names if (checksum := checksums.of(path_of(name)))}


def _changed_inputs(recipe: Recipe, before: dict[Path, Stamp | None]) -> set[str]:
    folders = [recipe.top / path for path in recipe.input_paths()]
    files = [file for folder in folders for file in files_of_input(folder)]
    known = {name_of(str(file)): stamp for file, stamp in before.items()}
    return {name for file in files if known.get(name := name_of(str(file))) != stamp_of(file)}


def _failure(title: str, done: Finished) -> str:
    ending = "timed out" if done.status is None else f"failed with status {done.status}"
    return "\n".join([f"{title} {ending}:", *(done.stderr or done.stdout).strip().splitlines()[-_TOLD_LINES:]])


def _is_compiled(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as content:
        return content.read(4) in _COMPILED
    return False


@contextmanager
def _dated_back(files: Sequence[Path]) -> Iterator[None]:
    """Make these look out of date. make goes by time stamps, and would keep what was built with other flags."""
    times = {file: file.stat() for file in files if stamp_of(file) and not file.is_symlink()}
    try:
        for file in times:
            with suppress(PermissionError):
                # A source that the build unpacked or generated must look newer than what is compiled from it.
                os.utime(file, (1, 1) if _is_compiled(file) else (2, 2))
        yield
    finally:
        for file, before in times.items():
            if stamp_of(file) and file.stat().st_mtime in (1, 2):
                os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def _compilers(touches: Sequence[Touch]) -> dict[str, str]:
    started = {Path(touch.path).name: touch.path for touch in touches if touch.use == "run" and touch.stamp}
    versions = {name: tools.version(path) for name, path in sorted(started.items()) if _COMPILER.fullmatch(name)}
    return {name: version for name, version in versions.items() if version}


def _copy_the_study(recipe: Recipe, title: str, copied: Iterable[str]) -> None:
    """Make the folder of a build apart: copies of these files, and links to the rest of the study."""
    if is_outside_the_study(name_of(str(Path(recipe.cwd or ".").expanduser()))):
        raise HostError(f"{title} is made in a copy of the study, so its cwd must lie inside the study")
    shutil.rmtree(recipe.top, ignore_errors=True)
    (recipe.top / (recipe.cwd or ".")).mkdir(parents=True)
    for name in (name for name in copied if not is_outside_the_study(name)):
        (recipe.top / name).parent.mkdir(parents=True, exist_ok=True)
        if Path(name).stat().st_size <= _LARGEST_COPY_BYTES or _is_compiled(Path(name)):
            shutil.copy2(name, recipe.top / name)
    _link_the_rest(Path(), recipe.top, ())
    for path in [recipe.top, *recipe.top.rglob("*")]:
        if not path.is_symlink():
            hand_to_user(path)


def _link_the_rest(folder: Path, copy: Path, products: Collection[str]) -> None:
    for entry in folder.iterdir():
        own = copy / entry.name
        if str(entry) in (".trimtab", ".snakemake") or str(own) in products or own.is_symlink():
            continue
        if own.is_dir() and entry.is_dir():
            _link_the_rest(entry, own, products)
        elif not own.exists():
            own.symlink_to(os.path.relpath(entry.absolute(), own.parent.absolute()))


def _refuse_shared_products(recipe: Recipe, title: str, written: Iterable[str]) -> None:
    """Raise if a build apart wrote its program through a link, where the next variant's would replace it."""
    for file in (path_of(name) for name in written if recipe.is_apart and not is_outside_the_study(name)):
        if _is_compiled(file) and not file.resolve().is_relative_to(recipe.top.resolve()):
            shared = name_of(str(file.resolve()))
            raise HostError(f"{title} wrote {shared}, which all variants would share; list its folder under `inputs`")
