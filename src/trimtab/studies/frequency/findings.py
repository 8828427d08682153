"""What a balancer loses by its view of frequency."""

from trimtab.model.result import Result
from trimtab.report.section import Section, columns


def findings(result: Result) -> Section:
    summary, totals, sweep = result.summary, result.tables["totals"], result.tables["sweep"]
    lost = totals[totals["mode"] == "known loads"].set_index("view")["lost_pct"]
    causal = totals[totals["mode"] == "causal"].set_index("view")["lost_pct"]
    worst = sweep.groupby("view")["lost_pct"].max()
    sentences = [
        f"In this model, with a stall share of {summary['stall_share']:.2f} ({summary['share_basis']}), one "
        "balancing step fed wall time "
        f"loses {lost['wall time']:.1f}% and one fed time x speed {lost['time x speed']:.1f}%, against one that "
        "knows both terms.",
        f"In a causal replay, which corrects itself at each step, they differ from it by {causal['wall time']:+.1f}% "
        f"and {causal['time x speed']:+.1f}%.",
        f"Over all shares and spreads, the model's wall time view loses up to {worst['wall time']:.1f}%, and time x "
        f"speed up to {worst['time x speed']:.1f}%.",
    ]
    table = columns(
        totals,
        mode="Mode",
        view="View",
        total_time=f"Total ({summary['unit']})",
        lost_pct="Lost (%)",
        migrations="Migrations",
        basis="Basis",
    )
    method = [
        f"Loads hold at {summary['reference_ghz']:g} GHz. On a PE of speed s, an object takes load x ((1 - share) / "
        "s + share). "
        "trim balances under each view, and all are scored on that time.",
        "Wall time takes all PEs as equal. Time x speed, as in Charm++, takes the whole load to scale with the clock.",
        "The figure balances up to four phases once, with known loads.",
    ]
    numbers = {
        f"{view.replace(' ', '-')}-lost-pct": f"{lost[view]:.1f} (model)" for view in ("wall time", "time x speed")
    }
    return Section(
        "Frequency-aware replay (a model)",
        sentences,
        {"The configured frequencies": table},
        method,
        ["No run was measured at these frequencies."],
        numbers,
    )
