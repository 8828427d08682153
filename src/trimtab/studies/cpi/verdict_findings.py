"""The verdicts in words."""

from trimtab.report.words import count, listing
from trimtab.studies.cpi.answer import Standing, Verdicts
from trimtab.studies.cpi.headline import OTHER

MOST_NAMED = 8
"""With more groups than this, a finding sums them up."""
_STANDINGS: dict[Standing, str] = {
    "cycles": "cycles CPI holds steady for",
    "ref-cycles": "ref-cycles CPI holds steady for",
    "neither": "neither holds steady, so compare at one frequency only, for",
    "not-cycles": "cycles CPI is ruled out, though ref-cycles CPI is not shown to hold steady, for",
    "not-ref-cycles": "ref-cycles CPI is ruled out, though cycles CPI is not shown to hold steady, for",
    "undecided": "the runs are too few or too noisy to decide for",
    "none": "the frequencies allow no verdict for",
}
_OBSERVED = (
    "Load and clock may move together, so what looks like the clock's effect may be the load's. "
    "Confirm it at pinned frequencies, with `trimtab measure`."
)
_TWO_LEVELS = (
    "With two frequencies, anything else that differed between them passes for the clock's effect, "
    "and the interval cannot allow for it. A third and a fourth frequency would."
)


def verdict_findings(answer: Verdicts) -> list[str]:
    lead = f"{_headline(answer)} {_standings(answer)}"
    if answer.groups > MOST_NAMED:
        lead += (
            f" Cycles CPI is shown to be the steadier in {answer.cycles_steadier} and ref-cycles CPI in "
            f"{answer.ref_cycles_steadier}."
        )
    sentences = [lead]
    if answer.observed:
        sentences.append(f"The clock was observed, not pinned, for {_named(answer.observed, answer)}. {_OBSERVED}")
    sentences += [
        f"The choice follows {trend.label}: low values favour {trend.low_values_favour} CPI and high ones "
        f"{trend.high_values_favour} CPI (rank correlation {trend.correlation:.2f} with the stall share, "
        f"95% interval {trend.low:.2f} to {trend.high:.2f})."
        for trend in answer.trends
    ]
    sentences += [f"{group}: {sentence}" for group, sentence in answer.evidence.items()]
    if answer.has_two_levels:
        sentences.append(_TWO_LEVELS)
    return sentences


def _headline(answer: Verdicts) -> str:
    mark = " (observed, not pinned)" if answer.observed else ""
    return f"{_what_to_do(answer)}{mark}."


def _what_to_do(answer: Verdicts) -> str:
    if answer.watch == "depends":
        if set(answer.names) <= {"neither", "none"}:
            return "Neither CPI is safe when the clock changes, so compare runs at one frequency only"
        return "It depends on the workload: neither CPI is safe for all of them, so choose for each"
    if answer.watch == "undecided":
        return _undecided(answer)
    if unjudged := answer.names.get("none"):
        judged = answer.groups - len(unjudged)
        return f"Watch {answer.watch} CPI in the {count(judged, 'group')} of {answer.groups} with a verdict"
    return f"Watch {answer.watch} CPI"


def _undecided(answer: Verdicts) -> str:
    more = "measure at more frequencies, with more repeats"
    for name in OTHER:
        if steady := answer.names.get(name):
            return f"There is no verdict for all groups yet: watch {name} CPI for {_named(steady, answer)}, and {more}"
    if answer.ruled_out:
        return f"There is no verdict yet, but do not rely on {answer.ruled_out[0]} CPI; {more}"
    return f"There is no verdict yet: {more}"


def _standings(answer: Verdicts) -> str:
    clauses = [
        f"{words} {_named(answer.names[standing], answer)}"
        for standing, words in _STANDINGS.items()
        if standing in answer.names
    ]
    condition = "As the clock changes" if answer.observed else "When only the clock changes"
    return f"{condition}, {'; '.join(clauses)}."


def _named(groups: list[str], answer: Verdicts) -> str:
    if answer.groups > MOST_NAMED:
        return f"{len(groups)} of {answer.groups} groups"
    return listing([_bracketed(name) for name in groups], MOST_NAMED)


def _bracketed(group: str) -> str:
    """`chase, threads 8` becomes `chase (threads 8)`, which can stand in a list."""
    workload, comma, labels = group.partition(", ")
    return f"{workload} ({labels})" if comma else group
