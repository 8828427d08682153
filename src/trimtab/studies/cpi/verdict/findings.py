"""The verdicts in words."""

from trimtab.report.words import count, listing
from trimtab.studies.cpi.verdict.answer import Standing, Trend, Verdicts
from trimtab.studies.cpi.verdict.headline import OTHER
from trimtab.studies.cpi.verdict.verdicts import STEADY

MOST_NAMED = 8
"""With more groups than this, a finding sums them up."""
_STANDINGS: dict[Standing, str] = {
    "cycles": "cycles CPI holds steady for",
    "ref-cycles": "ref-cycles CPI holds steady for",
    "neither": "neither holds steady, so compare at one frequency only, for",
    "not-cycles": "cycles CPI is ruled out, though ref-cycles CPI is not shown to hold steady, for",
    "not-ref-cycles": "ref-cycles CPI is ruled out, though cycles CPI is not shown to hold steady, for",
    "undecided": "the runs are too few or too noisy to decide for",
    "none": "there are too few runs at different frequencies for",
}
_RULED_OUT = {"not-cycles", "not-ref-cycles"}
_OBSERVED = (
    "Load and clock may move together, so what looks like the clock's effect may be the load's. "
    "Confirm it with `trimtab measure`, which pins the clock to set frequencies."
)
_TWO_LEVELS = (
    "With two frequencies, anything else that differed between them passes for the clock's effect, "
    "and the interval cannot allow for it. A third and a fourth frequency would."
)


def verdict_findings(answer: Verdicts) -> list[str]:
    sentences = [_lead(answer)]
    if answer.observed:
        sentences.append(f"The clock was observed, not pinned, for {_named(answer.observed, answer)}. {_OBSERVED}")
    sentences += [_trend(trend) for trend in answer.trends]
    evidence = [f"{group}: {sentence}" for group, sentence in answer.evidence.items()]
    evidence[0] += " The ranges and ± are 95% intervals."
    sentences += evidence
    if answer.has_two_levels:
        sentences.append(_TWO_LEVELS)
    return sentences


def _lead(answer: Verdicts) -> str:
    mark = "; the clock was only observed, not pinned" if answer.observed else ""
    lead = f"{_what_to_do(answer)}{mark}. {_test(answer)} {_standings(answer)}"
    if answer.groups <= MOST_NAMED:
        return lead
    return (
        f"{lead} Cycles CPI is shown to be the steadier in {answer.cycles_steadier} and ref-cycles CPI in "
        f"{answer.ref_cycles_steadier}; verdicts.csv has each group of runs."
    )


def _what_to_do(answer: Verdicts) -> str:
    if answer.watch == "depends":
        neither = "cycles CPI nor ref-cycles CPI is safe"
        if set(answer.names) <= {"neither", "none"}:
            return f"Neither {neither} when the clock changes, so compare runs at one frequency only"
        return f"It depends on the workload: neither {neither} for all of them, so choose for each"
    if answer.watch == "undecided":
        return _undecided(answer)
    advice = f"Watch {answer.watch} CPI to spot interference, rather than {OTHER[answer.watch]} CPI"
    if unjudged := answer.names.get("none"):
        judged = answer.groups - len(unjudged)
        return f"{advice}, in the {count(judged, 'group')} of {answer.groups} with a verdict"
    return advice


def _undecided(answer: Verdicts) -> str:
    more = "measure at more frequencies, with more repeats"
    for name, other in OTHER.items():
        if steady := answer.names.get(name):
            return (
                f"There is no verdict for all groups yet: watch {name} CPI rather than {other} CPI for "
                f"{_named(steady, answer)}, and {more}"
            )
    if answer.ruled_out:
        out = answer.ruled_out[0]
        return f"There is no verdict yet, but do not rely on {out} CPI; to judge {OTHER[out]} CPI, {more}"
    return f"There is no verdict yet on whether to watch cycles CPI or ref-cycles CPI: {more}"


def _test(answer: Verdicts) -> str:
    steady = f"A CPI holds steady if, with 95% confidence, the clock moves it by at most {STEADY:.0%}"
    if answer.names.keys() & _RULED_OUT:
        return f"{steady}, and is ruled out if by more."
    return f"{steady}."


def _trend(trend: Trend) -> str:
    direction = "rises" if trend.correlation > 0 else "falls"
    return (
        f"The stall share {direction} with {trend.label}, so low values lean towards {trend.low_values_favour} CPI "
        f"and high ones towards {trend.high_values_favour} CPI "
        f"(rank correlation {trend.correlation:.2f}, 95% interval {trend.low:.2f} to {trend.high:.2f})."
    )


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
