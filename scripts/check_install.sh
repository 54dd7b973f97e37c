#!/usr/bin/env bash
# Installs paclab from a wheel and from a local git URL, and runs each from an unrelated folder.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
uv=$root/.venv/bin/uv
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$uv" build --quiet --wheel --out-dir "$scratch/dist" "$root"
"$uv" venv --quiet --python "$root/.venv/bin/python" "$scratch/env"
mkdir "$scratch/else where"
cd "$scratch/else where"

for source in "$scratch"/dist/*.whl "paclab @ git+file://$root"; do
  "$uv" pip install --quiet --python "$scratch/env/bin/python" --reinstall-package paclab \
    --constraint "$root/constraints.txt" "$source"
  "$scratch/env/bin/paclab" pac experiment=perceptron_vs_winnow data.dim=16 pac.trials=200 out=study
  test -s study/report.html
  test -s mlflow.db
  rm -r study
done
echo "Both installs run."
