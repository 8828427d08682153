"""The numbers that the findings quote. They follow from a result alone, so a stored result gives them too."""

from dataclasses import dataclass

from trimtab.model.result import Result


@dataclass(frozen=True)
class ComparedRun:
    name: str
    time_ratio: float  # its run time over the first run's
    load_balance: float
    parallel_efficiency: float


def advise(result: Result) -> list[ComparedRun]:
    runs = result.tables["runs"]
    first_ms = runs["run_ms"].iloc[0]
    return [
        ComparedRun(row.run, row.run_ms / first_ms, row.load_balance, row.parallel_efficiency)
        for row in runs.itertuples()
    ]
