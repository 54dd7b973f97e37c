#!/usr/bin/env bash
#SBATCH --job-name=paclab
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --no-kill
#SBATCH --signal=B:TERM@60
#
# Runs one paclab command on a Ray cluster made of a Slurm job's nodes:
#   sbatch --nodes=4 --time=8:00:00 scripts/slurm.sh sweep data.path=train.csv out=runs/first
#   sbatch --nodes=4 --time=8:00:00 scripts/slurm.sh resume runs/first
# Activate paclab's environment first. A minute before the time limit the run is stopped, ready to resume.
set -euo pipefail

scratch=$(mktemp -d /tmp/ray-XXXXXX) # short, since Ray's socket paths lie below it
finish() {
    jobs -p | xargs kill 2>/dev/null || true
    wait
    rm -rf "$scratch"
}
trap finish EXIT

RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_TMPDIR=$scratch
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled:

# Without this file in its home, the head asks the clouds' metadata addresses where it runs.
echo '{}' >"$scratch/ray_bootstrap_config.yaml"
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache} PYTHONUSERBASE=${PYTHONUSERBASE:-$HOME/.local}
export CUPY_CACHE_DIR=${CUPY_CACHE_DIR:-$HOME/.cupy/kernel_cache}
HOME=$scratch ray start --head --port=0 --num-cpus="$SLURM_CPUS_ON_NODE" --include-dashboard=false --block &
head=$!
until [ -s "$scratch/ray/ray_current_cluster" ]; do
    kill -0 "$head" # ends the job if the head has died
    sleep 0.5
done
address=$(cat "$scratch/ray/ray_current_cluster")

others=$((SLURM_JOB_NUM_NODES - 1))
if [ "$others" -gt 0 ]; then
    # shellcheck disable=SC2016 # each node fills in its own number of CPUs
    srun --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" --cpu-bind=none \
        --no-kill --kill-on-bad-exit=0 --wait=0 \
        bash -c 'exec ray start --address="$0" --num-cpus="$SLURM_CPUS_ON_NODE" --block' "$address" &
fi

paclab "$@" executor=ray "executor.address=$address" &
driver=$!
trap 'kill -TERM "$driver"; wait "$driver"; exit' TERM
wait "$driver"
