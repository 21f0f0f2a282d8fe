#!/bin/sh
# Runs a sweep, or applies a plan, with one shard for each task of a Slurm array.
# docs/slurm.md explains it.
#
#   sbatch shards.sbatch sweep --config /shared/reaper.toml
#   sbatch --array=0-31%8 shards.sbatch apply /shared/plan.toml --config /shared/reaper.toml
#
#SBATCH --job-name=reaper
#SBATCH --array=0-7
#SBATCH --cpus-per-task=2
#SBATCH --time=12:00:00
#SBATCH --output=reaper-%A_%a.log
set -eu

refuse() {
    echo "shards.sbatch: $1" >&2
    exit 2
}

case ${1:-} in
    sweep | apply) ;;
    *) refuse "give the arguments of reaper after the script, as: sweep --config FILE" ;;
esac
[ -n "${SLURM_ARRAY_TASK_ID:-}" ] || refuse "this is no task of an array. Submit it with sbatch"
# With a gap in the array, no task would take some of the runs.
[ $((SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1)) -eq "$SLURM_ARRAY_TASK_COUNT" ] ||
    refuse "the array has gaps. Give one range, as --array=0-7"

command=$1
shift
# With exec, the signal from scancel or the time limit reaches Reaper, which then stops cleanly.
exec "${REAPER:-reaper}" "$command" --yes \
    --shard "$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN))/$SLURM_ARRAY_TASK_COUNT" "$@"
