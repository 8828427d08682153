"""What a stored result's summary must hold."""

from trimtab.analysis.cluster.summary import ClusterSummary

SUMMARY = ClusterSummary
