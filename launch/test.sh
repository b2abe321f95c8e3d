#!/bin/sh
# Set up, then run the tests. Arguments go to pytest: `-m thorough` runs the slow tests instead.
set -eu
cd "$(dirname "$0")/.."
launch/setup.sh mpich,test
. "${VENV:-.venv}/bin/activate"
exec pytest -n 2 --dist loadfile "$@"
