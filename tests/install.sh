#!/usr/bin/env bash
# Install a wheel of the working tree, and the last commit by its git URL, each with no extras.
# Run the main job from each, outside the checkout, and again with nothing writable but its output.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
uv=${UV:-uv}
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
cd "$work"
chmod a+rx .
unset PYTHONPATH XDG_CACHE_HOME XDG_CONFIG_HOME

jobs() {
    "$@" diagnose "$penguins" --target body_mass_g --html "$out/report.html"
    grep -q "<svg" "$out/report.html"
    rm "$out/report.html"
    "$@" fit "$penguins" --target species --model perceptron >/dev/null
}

# Permissions do not stop root. It runs the jobs as nobody, who must be able to read PYTHON.
unprivileged=()
[ "$(id -u)" != 0 ] || unprivileged=(setpriv --reuid=65534 --regid=65534 --clear-groups)

"$uv" build -q --wheel -o dist "$checkout"
for source in dist/*.whl "git+file://$checkout@$(git -C "$checkout" rev-parse HEAD)"; do
    echo "== $source"
    venv=$(mktemp -d -p "$work") out=$(mktemp -d -p "$work")
    "$uv" venv -q -p "${PYTHON:-python3}" "$venv"
    "$uv" pip install -q -p "$venv" --link-mode=copy "$source"
    "$venv/bin/python" -c "
from importlib.util import find_spec
assert not any(map(find_spec, ['pandas', 'sklearn', 'dask', 'imagecodecs']))"
    penguins=$(echo "$venv"/lib/*/site-packages/leastwise/examples/penguins.csv)
    chmod -R a=rX "$venv"
    chmod a+rwx "$out"
    jobs "${unprivileged[@]}" env HOME="$venv" "$venv/bin/leastwise" >"$out/read-only.txt"
    chmod -R u+w "$venv"
    jobs "$venv/bin/leastwise" >"$out/writable.txt"
    cmp "$out/read-only.txt" "$out/writable.txt"
    head -3 "$out/writable.txt"
done
