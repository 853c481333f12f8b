#!/usr/bin/env bash
# k-means with one rank a GPU. Submit it from the repository root, or set SHARDRUN to the program:
#   sbatch slurm/kmeans.sbatch points.h5:/data clusters.h5 64 --seed 1
# Options before the script's name override those below. Keep tasks and GPUs a node equal, and do not use
# --gpus-per-task: it hides the node's other GPUs from a rank, which can break NCCL's peer access.
#SBATCH --job-name=shardrun-kmeans
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=01:00:00
set -euo pipefail

if (($# < 3)); then
  echo "usage: sbatch slurm/kmeans.sbatch INPUT OUTPUT.h5 K [SHARDRUN_OPTION...]" >&2
  exit 2
fi

# Open MPI needs PMIx, and srun does not inherit --cpus-per-task in every Slurm version.
srun --mpi=pmix --kill-on-bad-exit=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  "${SHARDRUN:-build/shardrun}" kmeans "$1" -o "$2" -k "$3" "${@:4}"
