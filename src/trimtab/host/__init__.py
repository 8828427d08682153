"""The only code that touches sysfs, perf, valgrind or the compiler."""
