#!/usr/bin/env bash
# usage, inside two_nodes.sh: slurm.sh JOBS_FILE NODE COMMAND...
# Runs COMMAND on node-a of a Slurm cluster, lists its jobs in JOBS_FILE, and stops the daemons by pid.
# A job gets node-b only if node-a is not enough, or if it asks for the partition `spare`.
set -euo pipefail
jobs_file=$1
node=$2 # each node's CPUs, as slurm.conf describes them
shift 2
state=$(mktemp -d)
chmod 755 "$state"
mkdir -p "$state"/{state,node-a/tmp,node-b/tmp} # PMIx fails where nodes share a folder

export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=node-a
SlurmUser=root
AuthInfo=socket=$state/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
MailProg=/bin/true
StateSaveLocation=$state/state
SlurmdSpoolDir=$state/%n
TmpFS=$state/%n/tmp
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/%n.pid
NodeName=node-a $node RealMemory=8000 Features=toy Weight=1
NodeName=node-b $node RealMemory=8000 Weight=2
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=spare Nodes=node-b State=UP
CONF

await() {
    for _ in $(seq 300); do
        eval "$1" && return
        sleep 0.1
    done
    tail "$state"/*.log >&2
    return 1
}
pids=()
daemon() {
    "$@" >"$state/$1.log" 2>&1 &
    pids=("$!" "${pids[@]}")
}
stop() {
    scancel --user root || true
    await '[ -z "$(squeue --noheader)" ]' || true
    kill "${pids[@]:0:2}" || true # both slurmd at once
    for pid in "${pids[@]}"; do
        kill "$pid" 2>/dev/null || true
        wait "$pid" || true
    done
    rm -rf "$state"
}
trap stop EXIT

mungekey --create --keyfile "$state/munge.key"
daemon munged --foreground --force --key-file "$state/munge.key" --socket "$state/munge.sock" \
    --pid-file "$state/munged.pid" --seed-file "$state/munged.seed"
await "[ -S $state/munge.sock ]"
daemon slurmctld -D
daemon slurmd -D
daemon ssh node-b "SLURM_CONF=$SLURM_CONF exec slurmd -D"
await '[ "$(sinfo --partition main --noheader --format %t 2>/dev/null)" = idle ]'

"$@"
scontrol --oneliner show jobs >"$jobs_file"
