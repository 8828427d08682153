# Runs the hot spot under each balancer, and predicts those runs from the trace of one.
title: Balancers in a live Charm++ run

experiments:
  hotspot:
    run: [./launch, hotspot.py, "{balancer}", "64", "1", "{out}/loads"]
    scan: {balancer: [none, RefineLB, GreedyRefineLB, GreedyLB, auto]}
    repeats: 3
    metrics: {total_s: '"total_s": ([\d.]+)', moves: '"moves": (\d+)'}
    minimise: total_s
    outputs: [loads]

replay:
  calibrated:
    trace: {experiment: hotspot, output: loads, select: {balancer: GreedyLB}}
    strategies: [none, refine, greedy-refine-v8, greedy, auto]

figures:
  predicted-and-measured:
    kind: script
    script: figures/beside.py:draw
    data: [experiments/hotspot, replay/calibrated]
    height: 2.2
