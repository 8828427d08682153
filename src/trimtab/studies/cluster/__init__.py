"""Load, imbalance and CPI anomalies across a cluster's machines."""

HAS_COMMAND = False  # `trimtab imbalance` recognises the trace
