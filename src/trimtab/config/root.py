"""The whole config: a key for each study, and those that are declared here."""

from collections.abc import Iterator
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, create_model, model_validator

from trimtab.config.figures import KINDS, Figure, Member
from trimtab.errors import InputError
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.selection import selected_point
from trimtab.report.paper.declared import DeclaredTable, Exhibit, Style
from trimtab.studies import all_studies, result_folders, study_named
from trimtab.studies.needs import Need, Results
from trimtab.studies.study import Stage, Study
from trimtab.support.options import KeptByARun, Section


class _Config(Section):
    title: str = "trimtab report"
    """The title of the report."""
    measure: bool = True
    """If false, nothing is measured, and a record that `measurements/` lacks is an error."""
    draw_all: bool = False
    """Give every result the report's own figures. Otherwise only the first 5 of over 20 of one kind get them."""
    figures: dict[str, Figure] = {}
    """A paper's figures, by name."""
    tables: dict[str, DeclaredTable] = {}
    """A paper's tables, by name."""
    style: Style = Style()
    """For all of `figures` and `tables`."""
    patterns: dict[str, dict[str, dict[str, str]]] = {}
    """trimtab fills this in: for each study whose `trace` is a pattern, the studies that it made, with their parts."""

    def stages(self) -> Iterator[tuple[Study[Any], Stage[Any], str, Any]]:
        """Yield each stage of each study in the config, with the study's name and options."""
        for study in all_studies():
            for name, options in getattr(self, study.key).items():
                yield from ((study, stage, name, options) for stage in study.stages_for(options))

    def needs(self) -> Iterator[tuple[str, str, Need]]:
        """Yield each need, after its study's place in the config and its own name."""
        for study, stage, name, options in self.stages():
            yield from ((f"{study.key}.{name}", option, need) for option, need in stage.needs(options).items())

    def results(self, target: str | None = None) -> Iterator[tuple[str, str]]:
        """Yield the folder and the name of every result, or of those that a target of the workflow includes."""
        for study, stage, name, _ in self.stages():
            if not stage.parts and target in (None, stage.target or self.target_of(study.key, name)):
                yield stage.folder, name

    def members(self, exhibit: Exhibit) -> list[Member]:
        """Return the results that a figure or table shows, each once."""
        found = [member for reference in exhibit.references for member in self._members(reference)]
        return list({(member.key, member.name): member for member in found}.values())

    def pattern_of(self, key: str, name: str) -> str:
        """Return the study whose pattern made this result, or nothing."""
        [member, *_] = self._members(f"{key}/{name}")
        return member.study if member.study != name else ""

    def _members(self, reference: str) -> list[Member]:
        key, _, name = reference.partition("/")
        listed_under = result_folders().get(key)
        if matches := self.patterns.get(f"{listed_under}/{name}"):
            return [Member(key=key, name=match, study=name, parts=parts) for match, parts in matches.items()]
        for pattern, matches in self.patterns.items():
            pattern_key, _, study = pattern.partition("/")
            if pattern_key == listed_under and name in matches:
                return [Member(key=key, name=name, study=study, parts=matches[name])]
        return [Member(key=key, name=name, study=name)]

    def study_of(self, need: Results) -> Study[Any]:
        """Return the study that has most of the named results; of two that have as many, the first."""
        studies = map(study_named, need.studies)
        return max(studies, key=lambda study: len(set(need.names) & set(getattr(self, study.key))))

    def target_of(self, key: str, name: str) -> str:
        """Return a study's target. One that takes the results of either of two studies has the target of that one."""
        study = next(study for study in all_studies() if study.key == key)
        for need in study.needs(getattr(self, key)[name]).values():
            if isinstance(need, Results) and need.or_of:
                return self.study_of(need).target
        return study.target

    def _references(self) -> Iterator[tuple[str, str]]:
        for key in ("figures", "tables"):
            for name, exhibit in getattr(self, key).items():
                for member in self.members(exhibit):
                    yield f"{key}.{name}.data", f"{member.key}/{member.name}"
        for place, option, need in self.needs():
            if isinstance(need, Results):
                self._require_one_kind(need, f"{place}.{option}")
                yield from ((f"{place}.{option}", f"{self.study_of(need).key}/{other}") for other in need.names)

    def _require_one_kind(self, need: Results, place: str) -> None:
        chosen = self.study_of(need).key
        for key in (study_named(study).key for study in need.studies):
            for name in need.names:
                if name in getattr(self, key) and name not in getattr(self, chosen):
                    raise ValueError(f"{place}: {name} is under {key} and others under {chosen}; name one kind")

    def campaign_of(self, source: KeptByARun) -> Campaign:
        return getattr(self, study_named("experiments").key)[source.experiment].campaign

    def _check_kept(self, source: KeptByARun, place: str) -> None:
        names = list(getattr(self, study_named("experiments").key))
        if source.experiment not in names:
            raise ValueError(
                f"{place}: there is no experiment {source.experiment}; the config has {', '.join(names) or 'none'}"
            )
        try:
            selected_point(self.campaign_of(source), source)
        except InputError as error:
            raise ValueError(f"{place}: {error}") from None

    @model_validator(mode="after")
    def _references_exist(self) -> Self:
        known = [f"{key}/{name}" for key, name in self.results()]
        for place, result in self._references():
            if result not in known:
                raise ValueError(f"{place}: there is no {result}; the config has {', '.join(known) or 'no study'}")
        for name, figure in self.figures.items():
            members = self.members(figure)
            if figure.kind in KINDS and len(members) > 1:
                raise ValueError(
                    f"figures.{name}.data: the kind {figure.kind} draws one result, and this names {len(members)}; "
                    f"name one, such as {members[0].key}/{members[0].name}, or use the kind plot"
                )
        for place, _, need in self.needs():
            for option, source in need.sources():
                if isinstance(source, KeptByARun):
                    self._check_kept(source, f"{place}.{option}")
        if not known:
            raise ValueError(f"it lists no study; add one under {', '.join(study.key for study in all_studies())}")
        return self


def _key_of(study: Study[Any]) -> Any:
    return GenericAlias(dict, (str, study.options)), Field({}, description=study.description)


if TYPE_CHECKING:
    Config = _Config
else:
    Config = create_model("Config", __base__=_Config, **{study.key: _key_of(study) for study in all_studies()})
