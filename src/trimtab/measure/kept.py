"""Finding the output or the recording that one run of an experiment kept."""

from collections.abc import Sequence
from pathlib import Path

from trimtab.errors import InputError
from trimtab.measure.receipts import Receipt
from trimtab.measure.settings.plan import level_name
from trimtab.measure.settings.scans import REPEAT, matches
from trimtab.measure.store.campaigns import StoredCampaign
from trimtab.measure.store.folder import RecordFolder
from trimtab.measure.store.records import OUTPUTS, RECORDING, files_of
from trimtab.support.options import KeptByARun


def kept_by_the_run(receipts: Sequence[Receipt], source: KeptByARun) -> Path:
    """Return what the selected variant's first valid repeat kept, with no antagonist beside it."""
    wanted = {name: [value] for name, value in source.select.items()}
    found: dict[tuple[str, str], dict[int, Path]] = {}
    for node, campaign in ((one.node, StoredCampaign(RecordFolder(one.campaign))) for one in receipts if one.campaign):
        for attempt in campaign.finished_attempts():
            run = attempt.run
            values = {
                "machine": node,
                "clock_level": level_name(run.level),
                REPEAT: str(run.repeat),
                **dict(run.parameters),
            }
            if not attempt.fault and run.experiment == "sweep" and matches(values, wanted):
                found.setdefault((node, level_name(run.level)), {})[run.repeat] = files_of(
                    campaign.folder, attempt.name
                )
    if not found:
        raise InputError(f"select: {source.experiment} has no valid run with {source.select}")
    if len(found) > 1:
        raise InputError(
            f"select leaves several machines or frequencies of {source.experiment}; add `machine` or `clock_level`"
        )
    [repeats] = found.values()
    kept = repeats[min(repeats)] / (Path(OUTPUTS, source.output) if source.output else RECORDING)
    if not kept.exists():
        raise InputError(f"{kept}: the run of {source.experiment} kept no such file")
    return kept
