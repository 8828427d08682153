"""The caption of each kind of figure. Snakemake's own report uses them too, so this imports nothing."""

CAPTIONS = {
    "cpi-vs-frequency": (
        "Both CPIs against frequency, on log axes. A flat line is a CPI that the clock does not move. Of many "
        "groups, a pick is shown, from the flattest cycles CPI to the steepest."
    ),
    "cpi-slopes": "The share of time that a faster clock cannot shorten, with 95% intervals.",
    "cpi-by-workload": "Both CPIs by workload: the mean at each frequency level, with its 95% interval.",
    "cpi-detector": "The errors of the CPI2 detector with each CPI, over all workloads.",
    "cpi-multiplexing": "The error of CPI when counters are overbooked. Alone, it is run-to-run noise.",
    "clock-costs": "What each clock costs, and the shortest interval that it times to 1%.",
    "clock-rates": "Tick rates at each pinned frequency. A timer's line is flat; core cycles are the contrast.",
    "max-load-by-phase": (
        "Causal replay: the maximum load in each phase, for each strategy's best setting, above the bound."
    ),
    "replay-grid": (
        "Causal replay: speed-up over no balancing, migration cost included, and migrations. A star marks a broken "
        "budget."
    ),
    "frontier": (
        "Known loads, in the phase with most to gain: what each migration buys. Nothing can lie below the bound."
    ),
    "pe-loads": "Known loads, in the same phase: PE loads as recorded, and after each strategy with no budget.",
    "balanced-phases": "Known loads: the maximum load of each phase before and after, above the bound.",
    "frequency-views": (
        "A model's result: the time that each view loses against a balancer that knows both terms, with PE "
        "frequencies spread evenly."
    ),
    "imbalance-stack": (
        "Imbalance over time in each family, utilisation, and the tasks. AVG is mean utilisation, IT how far the "
        "busiest resource lies above it, and IP that as a share of the most possible. Dashes mark the worst interval."
    ),
    "busy-by-resource": "Each resource's busy time over the whole run.",
    "imbalance-over-time": "Imbalance over time in each family.",
    "utilization-heat-map": "Utilisation by resource and step.",
    "task-timeline": "The tasks on each resource.",
    "compare-runs": "The runs' imbalance (IT, 0 at best) and mean utilisation (AVG, 1 at best).",
    "cluster-imbalance": "Imbalance across machines in each window (0 at best), and how much of each series is known.",
    "cluster-heat-map": "Load by machine, or group of machines, each series on its own scale. White is missing data.",
    "requested-vs-used": "Each machine's mean requested load against its mean use.",
    "cpi-anomalies": "Each CPI2 anomaly of a container, against its machine's load at the time.",
}
