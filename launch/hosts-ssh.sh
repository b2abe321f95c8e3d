#!/bin/bash
# Stands in for ssh between the hosts that hosts.sh makes. Like ssh, it passes almost no environment on.
#
#   hosts-ssh.sh [-OPTION]... 10.214.0.N COMMAND...
set -euo pipefail

while [[ ${1:-} == -* ]]; do shift; done
here=$(ip netns identify)
if [[ $here != distlangevin-* || ${1:-} != 10.214.0.[123] ]]; then
    echo "$0 leads only from one of the hosts of hosts.sh to another" >&2
    exit 255
fi
number=${1##*.}
shift
exec ip netns exec "${here%-*}-$number" unshare --uts \
    env -i PATH="$PATH" HOME="${HOME:-/}" sh -c "hostname host$number; $*"
