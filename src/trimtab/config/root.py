"""The whole config: a key for each study, and those that are declared here."""

from collections.abc import Iterator
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, create_model, model_validator

from trimtab.config.figures import KINDS, Figure, Member
from trimtab.report.paper.declared import DeclaredTable, Exhibit, Style
from trimtab.studies import all_studies, study_named
from trimtab.studies.cluster.options import Alibaba
from trimtab.studies.needs import Results
from trimtab.studies.study import Study
from trimtab.support.options import Section

CLUSTER_REPLAY = "alibaba-replay"
"""The folder of the second result that a cluster study can have."""


class _Config(Section):
    title: str = "trimtab report"
    """The title of the report."""
    measure: bool = True
    """If false, nothing is measured, and a record that `measurements/` lacks is an error."""
    figures: dict[str, Figure] = {}
    """A paper's figures, by name."""
    tables: dict[str, DeclaredTable] = {}
    """A paper's tables, by name."""
    style: Style = Style()
    """For all of `figures` and `tables`."""
    patterns: dict[str, dict[str, dict[str, str]]] = {}
    """trimtab fills this in: for each study whose `trace` is a pattern, the studies that it made, with their parts."""

    def entries(self) -> Iterator[tuple[Study[Any], str, Any]]:
        """Each study of the config, with its name and options."""
        for study in all_studies():
            for name, options in getattr(self, study.key).items():
                yield study, name, options

    def results(self) -> Iterator[tuple[str, str]]:
        """The key and name of every result."""
        for study, name, options in self.entries():
            yield study.key, name
            if isinstance(options, Alibaba) and options.replay:
                yield CLUSTER_REPLAY, name

    def members(self, exhibit: Exhibit) -> list[Member]:
        """The results that a figure or table shows, each once."""
        found = [member for reference in exhibit.references for member in self._members(reference)]
        return list({(member.key, member.name): member for member in found}.values())

    def _members(self, reference: str) -> list[Member]:
        key, _, name = reference.partition("/")
        listed_under = "alibaba" if key == CLUSTER_REPLAY else key
        if matches := self.patterns.get(f"{listed_under}/{name}"):
            return [Member(key=key, name=match, study=name, parts=parts) for match, parts in matches.items()]
        for pattern, matches in self.patterns.items():
            pattern_key, _, study = pattern.partition("/")
            if pattern_key == listed_under and name in matches:
                return [Member(key=key, name=name, study=study, parts=matches[name])]
        return [Member(key=key, name=name, study=name)]

    def study_of(self, need: Results) -> Study[Any]:
        """The study that has most of the named results; of two that have as many, the first."""
        studies = map(study_named, need.studies)
        return max(studies, key=lambda study: len(set(need.names) & set(getattr(self, study.key))))

    def target_of(self, key: str, name: str) -> str:
        """A study that takes the results of either of two studies goes with the one that it takes."""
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
        for study, name, options in self.entries():
            for option, need in study.needs(options).items():
                if isinstance(need, Results):
                    place = f"{study.key}.{name}.{option}"
                    self._require_one_kind(need, place)
                    yield from ((place, f"{self.study_of(need).key}/{other}") for other in need.names)

    def _require_one_kind(self, need: Results, place: str) -> None:
        chosen = self.study_of(need).key
        for key in (study_named(study).key for study in need.studies):
            for name in need.names:
                if name in getattr(self, key) and name not in getattr(self, chosen):
                    raise ValueError(f"{place}: {name} is under {key} and others under {chosen}; name one kind")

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
        if not known:
            raise ValueError(f"it lists no study; add one under {', '.join(study.key for study in all_studies())}")
        return self


def _key_of(study: Study[Any]) -> Any:
    return GenericAlias(dict, (str, study.options)), Field({}, description=study.description)


if TYPE_CHECKING:
    Config = _Config
else:
    Config = create_model("Config", __base__=_Config, **{study.key: _key_of(study) for study in all_studies()})
