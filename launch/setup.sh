#!/bin/sh
# Make .venv in this clone and install distlangevin there, with the embedded MPI. It needs only Python and pip.
# usage: launch/setup.sh [EXTRAS]      PYTHON names the interpreter, and VENV another folder
set -eu
cd "$(dirname "$0")/.."
venv=${VENV:-.venv}
extras=${1:-mpich}
# Installing again is skipped if these extras, or these and more, were installed from the same pyproject.toml.
stamp="$venv/.installed-$extras"
for earlier in "$stamp" "$stamp",*; do
    cmp -s pyproject.toml "$earlier" && exit 0
done
[ -x "$venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$venv"
echo "Installing distlangevin[$extras] into $venv" >&2
"$venv/bin/python" -m pip install --quiet --editable ".[$extras]"
# pip does this for other installs. Where Python may not write bytecode itself, every rank would compile at every start.
"$venv/bin/python" -m compileall -q distlangevin
cp pyproject.toml "$stamp"
