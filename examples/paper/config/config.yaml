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
    note: Simulated
    height: 1.8

  excess-work:
    kind: script
    script: figures/excess.py:draw
    data: imbalance/run
    note: Simulated
    height: 1.9

  load-by-phase:
    kind: plot
    data: replay/stencil3d
    table: phases
    x: phase
    y: max_load
    colour: strategy
    marker: strategy
    labels: {x: Phase, y: '$L_{\max}$ (s)', names: {none: no balancing}}

  frontier:
    kind: frontier
    data: replay/stencil3d
    labels: {y: '$L_{\max}$ (s)'}

tables:
  scaling:
    data: imbalance/run
    rows: ranks
    columns: [run_ms, lost_ms, load_balance]
    interval: sd
    rounding: {run_ms: 1, lost_ms: 1, load_balance: 3}
    headings: {ranks: Ranks, run_ms: Run time (ms), lost_ms: Lost (ms), load_balance: '$\bar{L}/L_{\max}$'}
    note: Simulated

  strategies:
    data: replay/stencil3d
    table: totals
    columns: [strategy, total_time, speedup, migrations]
    rounding: {total_time: 1, speedup: 2}
    headings: {strategy: Strategy, total_time: Total time (s), speedup: Speed-up, migrations: Migrations}
    names: {none: no balancing}
