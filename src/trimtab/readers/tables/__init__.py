"""trimtab's own tables, as CSV or Parquet."""
