#!/bin/sh
# Install the oldest version that pyproject.toml allows of every dependency, and run the main job there.
# usage: launch/floors.sh [TEST...]      Tests to run too. PYTHON names the interpreter, and VENV another folder.
set -eu
cd "$(dirname "$0")/.."
venv=${VENV:-.venv-floors}
[ -x "$venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$venv"
. "$venv/bin/activate"

python - >"$venv/floors.txt" <<'END'
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["mpich"]:
    print(requirement.replace(">=", "=="))
END
# A floor with no wheel would need a compiler, so it fails here.
python -m pip install --quiet --only-binary :all: --constraint "$venv/floors.txt" --editable ".[mpich]" pytest

out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
mpiexec -n 3 distlangevin run karate -o "$out" --set steps=500 --set record.states_every=100
mpiexec -n 2 distlangevin run karate -o "$out" --set steps=1000 --set record.states_every=100 --resume
distlangevin report "$out"
[ $# = 0 ] || pytest -q "$@"
