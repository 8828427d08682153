"""What a study declares. Its heavy parts are imported only when they are used, since the Snakefile reads this."""

import ast
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from trimtab.studies.needs import Need
from trimtab.support.options import Section

if TYPE_CHECKING:
    import pandas as pd

    from trimtab.model.result import Result
    from trimtab.report import section
    from trimtab.report.figures.kind import FigureKind

Options = TypeVar("Options", bound=Section)


@dataclass(frozen=True)
class Stage(Generic[Options]):
    """One rule of a study in the workflow. Its jobs write one result, or the parts that a later stage joins."""

    rule: str
    function: str
    """The function of the study's `run.py` that it calls."""
    needs: Callable[[Options], Mapping[str, Need]]
    """The arguments of that function after the options, by name."""
    folder: str
    """A result goes to `results/<folder>/<name>`, and a part to `results/parts/<name>/<folder>-<number>`."""
    parts: Callable[[Options], Sequence[object]] | None = None
    """The pieces of its work, such as ranges of time. Each gets a job."""
    only_with: str = ""
    """The option that asks for this stage. A change of that option reruns no other stage."""
    target: str = ""
    """The workflow's target that includes its result, if that is not the study's."""
    threads: int = 1
    ignores: frozenset[str] = frozenset()
    """Options that it does not get, and whose change does not rerun it."""


@dataclass(frozen=True)
class Study(Generic[Options]):
    name: str
    """Its folder here, its command, and the `study` of its results."""
    options: type[Options]
    needs: Callable[[Options], Mapping[str, Need]]
    """The arguments of `run` after the options, by name. Nothing else states what a study depends on."""
    description: str
    """Its line in the config reference."""
    target: str
    """The workflow's target that includes it."""
    order: int
    """Its place in the report."""
    rule: str = ""
    """The name of the rule that calls `run`."""
    stages: Sequence[Stage[Options]] = ()
    """The rules that take that one's place, where the work is too large for one job or has a further result."""
    config_key: str = ""
    """Its key in the config and its folder in `results/`, if that is not its name."""
    threads: int = 1
    """The most threads that its job can use."""
    streamed: Sequence[str] = ()
    """Patterns for the files that it reads in bounded memory, however large."""
    not_in_command: frozenset[str] = frozenset()
    """Options that have no flag."""
    command_defaults: dict[str, str] = field(default_factory=dict)
    """The command's defaults, where they are not the config's."""

    @property
    def key(self) -> str:
        return self.config_key or self.name

    @property
    def all_stages(self) -> Sequence[Stage[Options]]:
        return self.stages or [Stage(self.rule, "run", self.needs, self.key, threads=self.threads)]

    def stages_for(self, options: Options) -> list[Stage[Options]]:
        """Return the stages that these options ask for."""
        return [stage for stage in self.all_stages if not stage.only_with or getattr(options, stage.only_with)]

    def _module(self, name: str) -> Any:
        return import_module(f"{__package__}.{self.name}.{name}")

    def part(self, name: str) -> Any:
        """Return a module of the study's folder that it may do without, or None."""
        return self._module(name) if Path(__file__).with_name(self.name).joinpath(f"{name}.py").exists() else None

    def import_drawing(self) -> None:
        self._module("findings")
        self.figures()

    def function(self, name: str) -> Callable[..., Any]:
        """Return a function of the study's `run.py`."""
        return getattr(self._module("run"), name)

    def run(self, options: Options, inputs: Mapping[str, object]) -> "Result":
        return self.function("run")(options, **inputs)

    def findings(self, result: "Result") -> "section.Findings":
        return self._module("findings").findings(result)

    def marks(self, result: "Result", rows: "pd.DataFrame", shown: Collection[str]) -> list[str]:
        """Return the words that a figure or table must carry if it shows these columns of these rows."""
        declared = getattr(self._module("findings"), "marks", None)
        return declared(result, rows, shown) if declared else []

    def settings(self, result: "Result", table: str) -> list[str]:
        """Return the columns of a table that hold settings. Rows that differ in one are no repeats of each other."""
        declared = getattr(self._module("findings"), "settings", None)
        return declared(result, table) if declared else []

    def _figure_files(self) -> dict[str, Path]:
        files = sorted(Path(__file__).parent.glob(f"{self.name}/figures/[a-z]*.py"))
        return {file.stem.replace("_", "-"): file for file in files}

    def figure_names(self) -> list[str]:
        return list(self._figure_files())

    def captions(self) -> dict[str, str]:
        """Return each figure's docstring, read without importing matplotlib."""
        modules = {name: ast.parse(file.read_bytes()) for name, file in self._figure_files().items()}
        return {name: " ".join((ast.get_docstring(module) or "").split()) for name, module in modules.items()}

    def figures(self) -> dict[str, "FigureKind"]:
        kinds = {name: self._module(f"figures.{file.stem}").KIND for name, file in self._figure_files().items()}
        in_order = sorted(kinds.items(), key=lambda item: item[1].order)
        return {name: replace(kind, study_marks=self.marks) for name, kind in in_order}
