# The example: every study, on small inputs. README.md beside this file lists all keys.
title: trimtab example

experiments:
  gzip:
    run: [sh, -c, "seq 150000 | gzip -{level} | wc -c"]
    scan: {level: [1, 3, 6]}
    metrics: {compressed_bytes: '(\d+)'}

cpi:
  this-host:
    workloads: [compute, chase, stream]
    experiments: [sweep, antagonist]
    levels: 3
    repeats: 3
    scale: 0.5
    footprint_mib: 128
    interval_ms: 25

clocks:
  this-host:

replay:
  stencil3d:
    trace: resources/stencil3d
    strategies: [none, greedy, refine, greedy-refine, trim, auto]
    periods: [1, 2, 4]
    budgets: [5%, 20%]
    migration_cost: 0.002

frequency:
  stencil3d:
    trace: resources/stencil3d
    reference_ghz: 3.0
    frequencies:
      - {ghz: 2.0, pes: [0, 1]}
      - {ghz: 1.5, pes: [7], from_phase: 8}
    stall_share: 0.5

imbalance:
  simulated-chain:
    trace: resources/chain/slow.paje.gz
  cholesky:
    trace: resources/cholesky/tasks.csv

alibaba:
  synthetic:
    trace: resources/alibaba-synthetic
    synthetic: true
    start_s: 172800
    end_s: 180000
    window_s: 120
    replay:
      strategies: [none, trim]
      budgets: [5%]

figures:
  frontier:
    kind: frontier
    data: replay/stencil3d
    formats: [pdf, png]
