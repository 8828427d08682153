# Keep the studies that you want and run `trimtab run` in the folder above this one.
# Paths are relative to that folder. `trimtab doctor` says what this host can measure.
title: My study

# Which variant of my program is best, and how does it scale?
# experiments:
#   mine:
#     build: [make, -C, src]
#     inputs: [src]
#     run: [src/app, "{method}"]
#     ranks: "{np}"
#     scan: {np: [2, 4], method: [old, new]}
#     metrics: {fom: 'FOM = (\S+)'}

# Does my CPI show interference, or only a change of clock speed?
cpi:
  this-host:
    workloads: [compute, chase, stream]
    # commands:
    #   my-program: {run: [./my-program, --size, "100"]}
    # frequencies: [1.2, 1.8, 2.4, turbo]
    # write_command: [sudo, -n, tee]
    # experiments: [sweep, antagonist, multiplexing]
    # series: "2"  # change it to measure again
  # published:
  #   counts: sweep.csv
  #   by: [machine, workload]

# Can I trust the timer?
clocks:
  this-host:

# Which balancer, how often, with how many migrations?
# replay:
#   my-run:
#     trace: traces/lb-dumps
#     periods: [1, 4]
#     budgets: [5%, 20%]
#     migration_cost: 0.001

# When was my run imbalanced, and who was to blame?
# imbalance:
#   my-run:
#     trace: traces/pytorch.json

# A paper's figures, in results/paper/.
# figures:
#   figure-1: {kind: frontier, data: replay/my-run, width: column, formats: [pdf]}
