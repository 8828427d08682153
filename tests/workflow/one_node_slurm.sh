#!/usr/bin/env bash
# usage, as root inside `unshare --net --uts`: one_node_slurm.sh JOBS_FILE NODE COMMAND...
# Runs COMMAND beside a one-node Slurm on loopback, lists its jobs in JOBS_FILE, and stops the daemons by pid.
set -euo pipefail
jobs_file=$1
node=$2 # its CPUs, as slurm.conf describes them
shift 2
state=$(mktemp -d)
chmod 755 "$state"
mkdir "$state/bin" "$state/state" "$state/spool"
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # address look-ups fail with 127.0.0.1 alone

export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
MailProg=/bin/true
StateSaveLocation=$state/state
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 $node RealMemory=8000 Features=toy
PartitionName=main Nodes=ALL Default=YES State=UP
CONF
# The plugin strips SLURM_CONF from a job's environment before it calls srun.
printf '#!/bin/sh\nSLURM_CONF=%s exec %s "$@"\n' "$SLURM_CONF" "$(command -v srun)" >"$state/bin/srun"
chmod +x "$state/bin/srun"
export PATH=$state/bin:$PATH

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
    for pid in "${pids[@]}"; do kill "$pid" && wait "$pid" || true; done
    rm -rf "$state"
}
trap stop EXIT

mungekey --create --keyfile "$state/munge.key"
daemon munged --foreground --force --key-file "$state/munge.key" --socket "$state/munge.sock" \
    --pid-file "$state/munged.pid" --seed-file "$state/munged.seed"
await "[ -S $state/munge.sock ]"
daemon slurmctld -D
daemon slurmd -D
await '[ "$(sinfo --noheader --format %t 2>/dev/null)" = idle ]'

timeout 400 "$@"
scontrol --oneliner show jobs >"$jobs_file"
