#!/bin/bash
# A Slurm of two nodes on loopback, with its own key, ports and files. Needs root, slurm-wlm and munge.
#
#   export SLURM_CONF=$(launch/slurm.sh up)
#   distlangevin launch karate --cluster slurm
#   launch/slurm.sh down "$SLURM_CONF"
set -euo pipefail

within() {  # within SECONDS COMMAND...: repeat the command until it succeeds
    local deadline=$((SECONDS + $1))
    until "${@:2}"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.2
    done
}
nodes_are_idle() { [[ $(sinfo --noheader --format='%D %t' 2>/dev/null) == "2 idle" ]]; }
queue_is_empty() { [[ -z $(timeout 5 squeue --noheader) ]]; }
# A process id may have been reused; our daemons are those that were given our folder.
is_ours() { grep -qsF "$folder" "/proc/$1/cmdline"; }
has_ended() { ! is_ours "$1"; }

down() {
    timeout 5 scancel --partition=test || true
    within 15 queue_is_empty || true
    for file in "$folder"/{n1,n2,slurmctld,munged}.pid; do
        if pid=$(cat "$file" 2>/dev/null) && is_ours "$pid"; then
            kill "$pid"
            within 5 has_ended "$pid" || kill -KILL "$pid"
        fi
    done
    rm -r "$folder"
}

up() {
    read -r controller first second < <(python3 -c '
import socket
held = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
print(*(server.getsockname()[1] for server in held))')
    mkdir "$folder"/{state,n1,n2}
    cat > "$SLURM_CONF" <<END
ClusterName=distlangevin
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=$controller
SlurmUser=root
AuthType=auth/munge
# A requeued job waits until its credential has expired.
AuthInfo=socket=$folder/munge.socket,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/%n
TmpFS=$folder/%n
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/%n.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MpiDefault=none
KillWait=5
ReturnToService=2
NodeName=n1 NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=$first CPUs=4
NodeName=n2 NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=$second CPUs=4
PartitionName=test Nodes=n1,n2 Default=YES State=UP
END
    mungekey --create --keyfile="$folder/munge.key"
    munged --force --key-file="$folder/munge.key" --socket="$folder/munge.socket" \
        --pid-file="$folder/munged.pid" --log-file="$folder/munged.log" --seed-file="$folder/munge.seed"
    slurmctld -c -f "$SLURM_CONF"
    slurmd -N n1 -f "$SLURM_CONF"
    slurmd -N n2 -f "$SLURM_CONF"
    within 30 nodes_are_idle
}

if [[ ${1:-} == up ]]; then
    folder=$(mktemp -d /tmp/distlangevin-slurm.XXXXXX)  # a socket's path must be short
    chmod 755 "$folder"
    export SLURM_CONF=$folder/slurm.conf
    trap 'echo "Slurm did not start." >&2; tail "$folder"/*.log >&2 || true; down' EXIT
    up >&2
    trap - EXIT
    echo "$SLURM_CONF"
elif [[ ${1:-} == down && ${2:-} =~ ^/tmp/distlangevin-slurm\.[A-Za-z0-9]{6}/slurm\.conf$ && -f $2 ]]; then
    export SLURM_CONF=$2
    folder=${2%/*}
    down
else
    echo "usage: $0 up | down FILE, with the FILE that up printed" >&2
    exit 2
fi
