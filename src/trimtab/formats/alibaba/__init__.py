"""Alibaba's cluster-trace-v2018. docs/alibaba.md explains its units and traps."""
