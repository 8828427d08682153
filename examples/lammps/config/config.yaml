# Every run, figure, table and number of paper.tex.
title: Balancing a slab in LAMMPS
style: {font: serif, size: 8}

experiments:
  slab:
    run: [lmp, -in, slab.lammps, -log, none,
          -var, balance, "{balance}", -var, width, "{width}", -var, steps, "{steps}"]
    ranks: "{ranks}"
    scan:
      ranks: [1, 2, 4]
      balance: [none, shift]
      width: [10]   # in lattice cells; the atoms grow with its square
      steps: [400]
    repeats: 5
    metrics:        # from LAMMPS's own report
      loop_s: 'Loop time of (\S+)'
      atoms: 'steps with (\d+) atoms'
      most_atoms: 'Nlocal: .* ave +(\S+) max'
    minimise: loop_s
    record: true

imbalance:
  unbalanced: {trace: {experiment: slab, select: {ranks: 4, balance: none}}}

figures:
  loop-time:
    kind: plot
    data: experiments/slab
    table: runs
    x: ranks
    y: loop_s
    hue: balance
    interval: range
    scales: {x: log2}
    limits: {y: [0, null]}
    labels: {x: Ranks, y: Loop time (s), names: {none: none (equal slices), shift: shift (balanced)}}
    caption: "Loop time by the number of ranks: the mean of the repeats, and their range."
    height: 1.9

  work-and-waiting:
    kind: work-and-waiting
    data: imbalance/unbalanced
    caption: Work and waiting with equal slices, in the first repeat. The slab starts in rank 0's slice.

tables:
  variants:
    data: experiments/slab
    table: runs
    rows: [ranks, balance]
    columns: [most_atoms, load_balance, loop_s]
    interval: sd
    rounding: {most_atoms: 0, load_balance: 2, loop_s: 3}
    booktabs: true
    headings: {ranks: Ranks, balance: Balance, most_atoms: Most atoms, load_balance: Load balance, loop_s: Loop time (s)}
