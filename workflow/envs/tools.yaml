# For `--sdm conda`: the programs that measurements use. Python and trimtab stay those that started the run.
channels:
  - conda-forge
dependencies:
  - c-compiler
  - linux-perf
  - util-linux
  - valgrind
