"""Change a study's code in one place at a time, and list the changes that its tests do not notice.

A change is a mutant, and a test that fails kills it. Mutants exist only in memory. The status is 1 if any survives.
"""

# mutmut would serve, but it leaves a module's constants alone, and those hold the thresholds of the advice.

import argparse
import ast
import copy
import os
import random
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
STUDIES = ROOT / "src/trimtab/studies"
TESTS = ROOT / "tests"
NOT_ANALYSIS = {"__init__", "study", "options", "findings", "page_tables", "figures"}
SEES_THE_STUDIES = tuple(
    f"trimtab.{name}"
    for name in ("analysis", "studies", "config", "stored", "execute", "publish", "api", "workflow", "cli")
)
"""These are imported afresh for each mutant. The layers below them stay loaded, with their compiled kernels."""
PATIENCE = 5
"""A mutant whose tests take this many times as long as the original's is taken to loop for ever."""

OPERATORS = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mult,
    ast.Mod: ast.FloorDiv,
    ast.Pow: ast.Mult,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
    ast.And: ast.Or,
    ast.Or: ast.And,
}
COMPARISONS = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}
FUNCTIONS = {
    "min": "max",
    "max": "min",
    "idxmin": "idxmax",
    "idxmax": "idxmin",
    "argmin": "argmax",
    "argmax": "argmin",
    "any": "all",
    "all": "any",
    "mean": "median",
    "median": "mean",
    "sum": "max",
}


@dataclass(frozen=True)
class Mutant:
    file: Path
    line: int
    change: str
    source: str


def changed(node: ast.AST) -> ast.AST | None:
    """What to put in the node's place, if anything."""
    new = copy.copy(node)
    match new:
        case ast.BinOp() | ast.BoolOp() | ast.AugAssign() if type(new.op) in OPERATORS:
            new.op = OPERATORS[type(new.op)]()
        case ast.Compare():
            new.ops = [COMPARISONS[type(new.ops[0])](), *new.ops[1:]]
        case ast.UnaryOp():
            return new.operand
        case ast.Constant(value=bool()):
            new.value = not new.value
        case ast.Constant(value=int()):
            new.value += 1
        case ast.Constant(value=float()):
            new.value = new.value * 1.5 if new.value else 1.0
        case ast.Call(func=ast.Attribute(value=owner, attr=name)) if name in FUNCTIONS:
            new.func = ast.Attribute(owner, FUNCTIONS[name])
        case ast.Call(func=ast.Name(id=name)) if name in FUNCTIONS:
            new.func = ast.Name(FUNCTIONS[name])
        case _:
            return None
    return new


def computing_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Every node but those of types and decorators."""
    yield node
    for field, value in ast.iter_fields(node):
        if field in ("annotation", "returns", "decorator_list"):
            continue
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                yield from computing_nodes(child)


def mutants_of(file: Path) -> Iterator[Mutant]:
    tree = ast.parse(file.read_bytes())
    for node in computing_nodes(tree):
        new = changed(node)
        if new is None:
            continue
        mutated = copy.deepcopy(tree, memo={id(node): new})  # the memo puts `new` where `node` was
        yield Mutant(file, node.lineno, f"{ast.unparse(node)}  ->  {ast.unparse(new)}", ast.unparse(mutated))


class MutantImporter(SourceFileLoader):
    """Gives the mutant's source in place of its file's, past the bytecode cache."""

    def __init__(self, mutant: Mutant) -> None:
        module = ".".join(mutant.file.relative_to(ROOT / "src").with_suffix("").parts)
        super().__init__(module, str(mutant.file))
        self.source = mutant.source

    def find_spec(self, name, path, target=None):
        return spec_from_file_location(name, self.path, loader=self) if name == self.name else None

    def get_code(self, name):
        return compile(self.source, self.path, "exec")


class QuickestFirst:
    """A pytest plug-in. One failure is enough, so the order decides how long a mutant takes."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    def pytest_runtest_logreport(self, report) -> None:
        if report.when == "call":
            self.seconds[report.nodeid] = report.duration

    def pytest_collection_modifyitems(self, items) -> None:
        items.sort(key=lambda item: self.seconds.get(item.nodeid, 0))


class Suite:
    """Runs once here, so that each mutant's forked process starts with the libraries loaded."""

    def __init__(self, files: list[Path]) -> None:
        self.files = files
        self.order = QuickestFirst()
        start = time.monotonic()
        if not self._passes():
            sys.exit("The tests fail with no mutant.")
        self.limit_s = PATIENCE * (time.monotonic() - start)

    def _passes(self) -> bool:
        arguments = ["-xq", "--tb=no", "-p", "no:cacheprovider", *map(str, self.files)]
        return pytest.main(arguments, plugins=[self.order]) == pytest.ExitCode.OK

    def kills(self, mutant: Mutant) -> bool:
        sys.stdout.flush()
        child = os.fork()
        if child:
            _, status = os.waitpid(child, 0)
            return status != 0
        passed = False
        try:
            signal.setitimer(signal.ITIMER_REAL, self.limit_s)
            silence()
            forget_the_studies()
            sys.meta_path.insert(0, MutantImporter(mutant))
            passed = self._passes()
        finally:
            os._exit(0 if passed else 1)


def silence() -> None:
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, sys.stdout.fileno())
    os.dup2(nowhere, sys.stderr.fileno())


def forget_the_studies() -> None:
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__file__", None)
        is_a_test = file is not None and Path(file).is_relative_to(TESTS)
        if is_a_test or name.startswith(SEES_THE_STUDIES):
            del sys.modules[name]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/mutate", description=__doc__)
    parser.add_argument("study", choices=sorted(file.parent.name for file in STUDIES.glob("*/study.py")))
    parser.add_argument(
        "modules", nargs="*", help="such as advice, or ../../analysis/spread; all of the study's analysis by default"
    )
    parser.add_argument("--tests", nargs="+", type=Path, help="tests/studies/test_STUDY*.py by default")
    parser.add_argument("--sample", type=int, metavar="N", help="try only N mutants, chosen at random")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    arguments = parser.parse_args()

    folder = STUDIES / arguments.study
    found = [file.relative_to(folder).with_suffix("") for file in sorted(folder.rglob("*.py"))]
    modules = arguments.modules or [module for module in found if NOT_ANALYSIS.isdisjoint(module.parts)]
    arguments.files = [(folder / f"{module}.py").resolve() for module in modules]
    for file in arguments.files:
        if not file.is_file():
            parser.error(f"{arguments.study} has no module {file.stem}")
    arguments.tests = arguments.tests or sorted(TESTS.glob(f"studies/test_{arguments.study}*.py"))
    if not arguments.tests:
        parser.error(f"no test file is named after {arguments.study}; give --tests")
    if arguments.sample is not None and arguments.sample < 1:
        parser.error("--sample must be 1 or more")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    every_mutant = [mutant for file in arguments.files for mutant in mutants_of(file)]
    mutants = every_mutant
    if arguments.sample and arguments.sample < len(every_mutant):
        mutants = random.Random(arguments.seed).sample(every_mutant, arguments.sample)
    suite = Suite(arguments.tests)
    first = arguments.files[0]
    if suite.kills(Mutant(first, 0, "none", first.read_text())):
        sys.exit("The tests fail in a forked process with no mutant, so a failure would prove nothing.")
    survivors = 0
    for mutant in mutants:
        if not suite.kills(mutant):
            survivors += 1
            print(f"{mutant.file.relative_to(ROOT)}:{mutant.line}: {mutant.change}")
    print(f"{len(mutants) - survivors} killed and {survivors} survived; there are {len(every_mutant)} mutants in all.")
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
