"""The whole config: a key for each study, and those that are declared here."""

from collections.abc import Iterator
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, create_model, model_validator

from trimtab.config.figures import Figure
from trimtab.options import Section
from trimtab.studies import all_studies, study_named
from trimtab.studies.cluster.options import Alibaba
from trimtab.studies.needs import Results
from trimtab.studies.study import Study

CLUSTER_REPLAY = "alibaba-replay"
"""The folder of the second result that a cluster study can have."""


class _Config(Section):
    title: str = "trimtab report"
    """The title of the report."""
    measure: bool = True
    """If false, nothing is measured, and a record that `measurements/` lacks is an error."""
    figures: dict[str, Figure] = {}
    """A paper's figures, by name."""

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
        for name, figure in self.figures.items():
            yield f"figures.{name}.data", figure.data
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
        if not known:
            raise ValueError(f"it lists no study; add one under {', '.join(study.key for study in all_studies())}")
        return self


def _key_of(study: Study[Any]) -> Any:
    return GenericAlias(dict, (str, study.options)), Field({}, description=study.description)


if TYPE_CHECKING:
    Config = _Config
else:
    Config = create_model("Config", __base__=_Config, **{study.key: _key_of(study) for study in all_studies()})
