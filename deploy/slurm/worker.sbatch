#!/usr/bin/env bash
# Adds a worker, with a slot for each CPU, that calls the servers in GROUNDQA_TRITON_URL.
# From the checkout: sbatch deploy/slurm/worker.sbatch
#SBATCH --job-name=groundqa-worker
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=1G
#SBATCH --time=1-00:00:00
#SBATCH --signal=B:TERM@120
#SBATCH --requeue
set -euo pipefail
# Slurm runs a copy of this file, so the path starts from where it was submitted.
source deploy/slurm/environment.sh

[[ ${GROUNDQA_TRITON_URL:-} ]] ||
  fail "list the perception servers in GROUNDQA_TRITON_URL in .env, or submit perception.sbatch"
exec groundqa serve worker --slots "${SLURM_CPUS_PER_TASK:-2}"
