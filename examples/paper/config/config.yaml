# Every figure, table and number of paper.tex.
title: Two kinds of imbalance
measure: false
style: {font: serif, size: 8}

imbalance:
  run: {trace: "traces/scale-{ranks}-{seed}.paje.gz"}   # simulated by SimGrid

replay:
  stencil3d:
    trace: resources/stencil3d
    strategies: [none, greedy, greedy-refine, trim]
    migration_cost: 0.002   # an assumption

figures:
  balance-by-ranks:
    kind: plot
    data: imbalance/run
    mark: line
    x: ranks
    y: load_balance
    interval: sd
    scales: {x: log2}
    limits: {y: [0.6, 1.05]}
    lines: {y: 1, label: perfect balance}
    labels: {x: Ranks, y: 'Balance $\bar{L}/L_{\max}$'}
    caption: "Load balance by the number of ranks: the mean of the seeds, with their standard deviation."
    note: Simulated
    height: 1.8

  excess-work:
    kind: plot
    data: imbalance/run
    table: ranks
    derive: {excess_ms: work_ms - median(work_ms), is_first: rank == "rank-0"}
    mark: dot
    x: ranks
    y: excess_ms
    hue: is_first
    scales: {x: log2}
    labels: {x: Ranks, y: '$L_i - \mathrm{median}(L)$ (ms)', names: {"True": rank 0, "False": other ranks}}
    caption: Each rank's work above the median of its run.
    note: Simulated
    height: 1.9

  load-by-phase:
    kind: plot
    data: replay/stencil3d
    table: phases
    x: phase
    y: max_load
    hue: strategy
    caption: The busiest processor's load in each phase of the stencil.
    labels: {x: Phase, y: '$L_{\max}$ (s)', names: {none: no balancing}}

  frontier:
    kind: frontier
    caption: The largest load against the number of migrations, in one phase.
    data: replay/stencil3d
    labels: {y: '$L_{\max}$ (s)'}

tables:
  scaling:
    data: imbalance/run
    rows: ranks
    columns: [run_ms, lost_ms, load_balance]
    interval: sd
    booktabs: true
    headings: {ranks: Ranks, run_ms: Run time (ms), lost_ms: Lost (ms), load_balance: '$\bar{L}/L_{\max}$'}
    note: Simulated

  strategies:
    data: replay/stencil3d
    table: totals
    columns: [strategy, total_time, speedup, migrations]
    rounding: {total_time: 1, speedup: 2}
    booktabs: true
    headings: {strategy: Strategy, total_time: Total time (s), speedup: Speed-up, migrations: Migrations}
    names: {none: no balancing}
