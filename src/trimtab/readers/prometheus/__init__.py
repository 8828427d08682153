"""Prometheus exports of cycles and instructions."""
