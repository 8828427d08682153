"""The record of what a workload rests on, besides the files that its command names."""

from collections.abc import Iterable, Sequence

from pydantic import BaseModel

from trimtab.measure.settings.opened import Opened
from trimtab.measure.settings.programs import Program
from trimtab.measure.settings.variables import differing_variables, inherited, names_in
from trimtab.measure.store.folder import RecordFolder
from trimtab.storage.checksums import digest

_PREFIX = "opened-"


class Rehearsal(BaseModel):
    workload: str
    """With its point of the scan."""
    opened: Opened
    variables: dict[str, str]
    named_by_words: list[str]
    """The variables that its commands name."""
    replaced: list[str]
    """The variables that its `env` sets."""

    @classmethod
    def of(cls, workload: str, programs: Sequence[Program], opened: Opened) -> "Rehearsal":
        named = names_in([word for program in programs for word in program.words])
        replaced = sorted({name for program in programs for name in program.env})
        variables = inherited(named, opened.files, replaced)
        opened = opened.without_secrets()
        return cls(workload=workload, opened=opened, variables=variables, named_by_words=named, replaced=replaced)

    def changed_variables(self) -> list[str]:
        now = inherited([*self.named_by_words, *self.variables], self.opened.files, self.replaced)
        return differing_variables(self.variables, now)

    def write_to(self, folder: RecordFolder) -> None:
        name = _PREFIX + digest(self.workload)[:12]
        if not folder.has(name):
            folder.write(name, self)


def unlike(rehearsals: Iterable[Rehearsal]) -> list[Rehearsal]:
    """Return one of each kind. The points of a scan mostly rest on the same files."""
    return list({rehearsal.model_dump_json(exclude={"workload"}): rehearsal for rehearsal in rehearsals}.values())


def rehearsals_in(folder: RecordFolder) -> list[Rehearsal]:
    return [folder.read(name, Rehearsal) for name in folder.names(_PREFIX)]
