"""Building one variant of a program, unless its last build still holds."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from trimtab.errors import HostError
from trimtab.host import tools
from trimtab.host.machine import host_name
from trimtab.host.processes import Finished, following, hand_to_user, run, scratch_folder
from trimtab.host.tracer import Touch, read_log
from trimtab.measure.settings.build import refuse_what_cannot_start
from trimtab.measure.settings.opened import name_of, opened_by, path_of, written_by
from trimtab.measure.settings.programs import Program
from trimtab.measure.settings.recipes import Built, Recipe, files_of_input
from trimtab.measure.settings.variables import differing_variables, named_in_code
from trimtab.storage.checksums import Checksums, Stamp, stamp_of
from trimtab.support.homes import without_places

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
    "RUSTFLAGS",
)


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
    changed += differing_variables(built.variables, named_in_code(built.opened.files, _BUILD_VARIABLES))
    return f"{changed[0]} changed" if changed else None


def build(recipe: Recipe, title: str, checksums: Checksums) -> None:
    earlier = recipe.built()
    program = Program.building(recipe, title)
    refuse_what_cannot_start([Program(title, ["sh"], recipe.inputs, recipe.cwd)])
    recipe.record.parent.mkdir(parents=True, exist_ok=True)
    if recipe.is_apart:
        _copy_the_study(recipe, title)
    refuse_what_cannot_start([program])
    own_files = [recipe.top / name if recipe.is_apart else path_of(name) for name in recipe.sources([])]
    old_products = [*filter(_is_compiled, own_files), *map(path_of, earlier.products if earlier else [])]
    with _dated_back(old_products), scratch_folder() as folder:
        stamps = {file: stamp_of(file) for file in own_files}
        with following(folder / "log"):
            done = run(program.line, TIMEOUT_S, environment={})
        touches, _ = read_log(folder / "log")
        # The second kind is all that is known where the host allows no tracing.
        written = written_by(touches) | _changed_inputs(recipe, stamps)
    if done.status != 0:
        raise HostError(_failure(title, done))
    _refuse_shared_products(recipe, title, written)
    products = _checksums_of(sorted(name for name in written if not name.startswith(("/", "~"))), checksums)
    opened = opened_by(touches, written, [], checksums).without_secrets()
    built = Built(
        host=host_name(),
        command=[without_places(word) for word in recipe.words],
        compilers=_compilers(touches),
        sources=_checksums_of(recipe.sources(list(products)), checksums),
        products=products,
        opened=opened,
        variables=named_in_code(opened.files, _BUILD_VARIABLES),
    )
    recipe.record.write_text(built.model_dump_json(indent=1) + "\n", encoding="utf-8")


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
                os.utime(file, (1, 1))
        yield
    finally:
        for file, before in times.items():
            if stamp_of(file) and file.stat().st_mtime == 1:
                os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def _compilers(touches: Sequence[Touch]) -> dict[str, str]:
    started = {Path(touch.path).name: touch.path for touch in touches if touch.use == "run" and touch.stamp}
    versions = {name: tools.version(path) for name, path in sorted(started.items()) if _COMPILER.fullmatch(name)}
    return {name: version for name, version in versions.items() if version}


def _copy_the_study(recipe: Recipe, title: str) -> None:
    """Make the folder of a build apart: copies of the inputs, and links to the rest of the study."""
    if name_of(str(Path(recipe.cwd or ".").expanduser())).startswith(("/", "~")):
        raise HostError(f"{title} is made in a copy of the study, so its cwd must lie inside the study")
    shutil.rmtree(recipe.top, ignore_errors=True)
    (recipe.top / (recipe.cwd or ".")).mkdir(parents=True)
    for name in (name for name in recipe.sources([]) if not name.startswith(("/", "~"))):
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
    for file in (path_of(name) for name in written if recipe.is_apart and not name.startswith(("/", "~"))):
        if _is_compiled(file) and not file.resolve().is_relative_to(recipe.top.resolve()):
            shared = name_of(str(file.resolve()))
            raise HostError(f"{title} wrote {shared}, which all variants would share; list its folder under `inputs`")
