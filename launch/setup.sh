#!/bin/sh
# Make .venv in this clone and install distlangevin there, with the embedded MPI. It needs only Python and pip.
# usage: launch/setup.sh [EXTRAS]      PYTHON names the interpreter, and VENV another folder
set -eu
cd "$(dirname "$0")/.."
venv=${VENV:-.venv}
extras=${1:-mpich}
# Installing again is skipped while neither the extras nor pyproject.toml have changed.
stamp="$venv/.installed-$extras"
cmp -s pyproject.toml "$stamp" && exit 0
[ -x "$venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$venv"
echo "Installing distlangevin[$extras] into $venv" >&2
"$venv/bin/python" -m pip install --quiet --editable ".[$extras]"
# pip does this for other installs. Where Python may not write bytecode itself, every rank would compile at every start.
"$venv/bin/python" -m compileall -q distlangevin
cp pyproject.toml "$stamp"
