executor: slurm
jobs: 100
# Each retry doubles a job's memory and time; a campaign resumes where it stopped.
retries: 2
latency-wait: 60
show-failed-logs: true
# squeue works with or without an accounting database.
slurm-status-command: squeue
# If your site needs them:
# default-resources:
#   slurm_account: my-account
#   slurm_partition: my-partition
