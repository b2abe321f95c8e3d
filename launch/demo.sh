#!/bin/sh
# Set up, then fit the diabetes data over the Les Misérables network on four ranks. Arguments go to `distlangevin run`.
set -eu
cd "$(dirname "$0")/.."
launch/setup.sh
. "${VENV:-.venv}/bin/activate"
exec mpirun -n 4 distlangevin run demo "$@"
