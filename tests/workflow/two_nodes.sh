#!/usr/bin/env bash
# usage, as root inside `unshare --net --uts --mount`: two_nodes.sh COMMAND...
# Runs COMMAND on node-a. `ssh node-b` leads to a second node with its own network, name and monotonic clock, and
# passes on no variable but NODE_B_ENV's, as the real ssh passes none.
set -euo pipefail
state=$(mktemp -d)
unshare --net --uts --time --monotonic 5000 --fork --kill-child sh -c "echo \$\$ >$state/pid; exec sleep 600" &
holder=$!
trap 'kill -KILL $holder; rm -rf "$state"' EXIT
disown
until [ -s "$state/pid" ]; do sleep 0.01; done
pid=$(cat "$state/pid")
on_b="nsenter --target $pid --net --uts --time"

printf '127.0.0.1 localhost\n10.77.0.1 node-a\n10.77.0.2 node-b\n' >"$state/hosts"
mount --bind "$state/hosts" /etc/hosts
hostname node-a
ip link add name eth0 type veth peer name eth0 netns "$pid"
ip address add 10.77.0.1/24 dev eth0
ip link set lo up
ip link set eth0 up
$on_b sh -c 'hostname node-b; ip address add 10.77.0.2/24 dev eth0; ip link set lo up; ip link set eth0 up'
# UCX passes over a link that the kernel has not yet marked as running.
until ip link show eth0 | grep -q 'state UP' && $on_b ip link show eth0 | grep -q 'state UP'; do sleep 0.05; done

cat >"$state/ssh" <<SSH
#!/bin/sh
while [ "\$1" != node-b ]; do shift; done
shift
exec $on_b env -i PATH="\$PATH" HOME="\$HOME" ${NODE_B_ENV:-} sh -c "\$*"
SSH
chmod +x "$state/ssh"
PATH=$state:$PATH timeout 400 "$@"
