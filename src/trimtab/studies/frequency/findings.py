"""What a balancer loses by its view of frequency."""

from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.studies.frequency.advice import Advice, advise
from trimtab.studies.frequency.summary import Summary, summary_of


def findings(result: Result) -> Section:
    summary = summary_of(result)
    advice = advise(result)
    table = columns(
        result.tables["totals"],
        mode="Mode",
        view="View",
        total_time=f"Total ({summary['unit']})",
        lost_pct="Lost (%)",
        migrations="Migrations",
        basis="Basis",
    )
    numbers = {
        "wall-time-lost-pct": f"{advice.known_loads.wall_time_pct:.1f} (model)",
        "time-x-speed-lost-pct": f"{advice.known_loads.time_x_speed_pct:.1f} (model)",
    }
    return Section(
        "Frequency-aware replay (a model)",
        _sentences(advice, summary),
        {"The configured frequencies": table},
        _method(summary),
        ["No run was measured at these frequencies."],
        numbers,
    )


def _sentences(advice: Advice, summary: Summary) -> list[str]:
    known = advice.known_loads
    causal = advice.causal
    worst = advice.worst_in_sweep
    return [
        f"In this model, with a stall share of {summary['stall_share']:.2f} ({summary['share_basis']}), "
        f"a balancer that ignores the PEs' clock speeds makes the run {known.wall_time_pct:.1f}% longer "
        "than one that knows speeds and stalls. One that scales all loads by clock speed, as Charm++ does, "
        f"makes it {known.time_x_speed_pct:.1f}% longer.",
        "That is for one balancing step with known loads. In a causal replay, which corrects itself at each step, "
        f"the two change the run's time by {causal.wall_time_pct:+.1f}% and {causal.time_x_speed_pct:+.1f}%.",
        "Over all of the model's stall shares and spreads of speed, "
        f"ignoring the clock costs up to {worst.wall_time_pct:.1f}%, "
        f"and scaling by it up to {worst.time_x_speed_pct:.1f}%.",
    ]


def _method(summary: Summary) -> list[str]:
    return [
        f"Loads hold at {summary['reference_ghz']:g} GHz. "
        "On a PE of speed s, an object takes load x ((1 - share) / s + share). "
        "trim balances under each view, and all are scored on that time.",
        "Wall time takes all PEs as equal. Time x speed, as in Charm++, takes the whole load to scale with the clock.",
        "The figure balances up to four phases once, with known loads.",
    ]
