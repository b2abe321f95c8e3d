#!/bin/bash
# Three hosts on one machine, 10.214.0.1 to 10.214.0.3: network namespaces on a bridge that leads nowhere else.
# Needs root and iproute2. In a profile, hosts-ssh.sh stands in for ssh.
#
#   name=$(launch/hosts.sh up)
#   ip netns exec "$name-1" COMMAND
#   launch/hosts.sh down "$name"
set -euo pipefail

remove() {
    for space in "$@"; do
        ip netns pids "$space" | xargs -r kill -KILL || true
        ip netns delete "$space"
    done
}

if [[ ${1:-} == up ]]; then
    name=distlangevin-$$-$RANDOM made=()
    trap 'remove "${made[@]}"' EXIT
    for space in "$name"-{switch,1,2,3}; do
        ip netns add "$space"
        made+=("$space")
    done
    ip -n "$name-switch" link add bridge0 up type bridge
    for i in 1 2 3; do
        ip -n "$name-switch" link add "port$i" type veth peer name eth0 netns "$name-$i"
        ip -n "$name-switch" link set "port$i" master bridge0 up
        ip -n "$name-$i" address add "10.214.0.$i/24" dev eth0
        ip -n "$name-$i" link set eth0 up
        ip -n "$name-$i" link set lo up
    done
    trap - EXIT
    echo "$name"
elif [[ ${1:-} == down && ${2:-} =~ ^distlangevin-[0-9]+-[0-9]+$ ]]; then
    remove "$2"-{1,2,3,switch}
else
    echo "usage: $0 up | down NAME, with the NAME that up printed" >&2
    exit 2
fi
