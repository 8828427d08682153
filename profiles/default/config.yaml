# These keys override any other profile's, so keep them few.
cores: all
rerun-incomplete: true
scheduler: greedy
