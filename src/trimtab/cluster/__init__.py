"""Load, imbalance and CPI anomalies across a cluster's machines: pure functions over a Cluster."""
