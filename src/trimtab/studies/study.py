"""What a study declares. Its heavy parts are imported only when they are used, since the Snakefile reads this."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from trimtab.studies.needs import Need
from trimtab.support.options import Section

if TYPE_CHECKING:
    from trimtab.model.result import Result
    from trimtab.report import section
    from trimtab.report.figures.kind import FigureKind

Options = TypeVar("Options", bound=Section)


@dataclass(frozen=True)
class Study(Generic[Options]):
    name: str
    """Its folder here, its command, and the `study` of its results."""
    options: type[Options]
    needs: Callable[[Options], Mapping[str, Need]]
    """The arguments of `run` after the options, by name. Nothing else states what a study depends on."""
    description: str
    """For the config reference."""
    rule: str | None
    """The name of its rule; None for a study whose rules are written by hand."""
    target: str
    """The workflow's target that includes it."""
    order: int
    """Its place in the report."""
    config_key: str = ""
    """Its key in the config and its folder in `results/`, if that is not its name."""
    threads: int = 1
    """The most that its job can use."""
    not_in_command: frozenset[str] = frozenset()
    """Options that have no flag."""
    command_defaults: dict[str, str] = field(default_factory=dict)
    """Where the command's default is not the config's."""

    @property
    def key(self) -> str:
        return self.config_key or self.name

    def _module(self, name: str) -> Any:
        return import_module(f"{__package__}.{self.name}.{name}")

    def part(self, name: str) -> Any:
        """Return a module of the study's folder that it may do without, or None."""
        return self._module(name) if Path(__file__).with_name(self.name).joinpath(f"{name}.py").exists() else None

    def import_analysis(self) -> None:
        self._module("run")

    def import_drawing(self) -> None:
        self._module("findings")
        self.figures()

    def run(self, options: Options, inputs: Mapping[str, object]) -> "Result":
        return self._module("run").run(options, **inputs)

    def findings(self, result: "Result") -> "section.Findings":
        return self._module("findings").findings(result)

    def _figure_files(self) -> dict[str, Path]:
        files = sorted(Path(__file__).parent.glob(f"{self.name}/figures/[a-z]*.py"))
        return {file.stem.replace("_", "-"): file for file in files}

    def figure_names(self) -> list[str]:
        return list(self._figure_files())

    def captions(self) -> dict[str, str]:
        """Each figure's docstring, read without importing matplotlib."""
        modules = {name: ast.parse(file.read_bytes()) for name, file in self._figure_files().items()}
        return {name: " ".join((ast.get_docstring(module) or "").split()) for name, module in modules.items()}

    def figures(self) -> dict[str, "FigureKind"]:
        kinds = {name: self._module(f"figures.{file.stem}").KIND for name, file in self._figure_files().items()}
        return dict(sorted(kinds.items(), key=lambda item: item[1].order))
