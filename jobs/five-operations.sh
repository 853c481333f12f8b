#!/usr/bin/env bash
# Runs each of the five operations on one input under mpirun. RANKS (default 2) and SHARDRUN change what is launched.
# Example: RANKS=4 jobs/five-operations.sh points.h5:/data results --device gpu
set -euo pipefail

if (($# < 2)); then
  echo "usage: $0 INPUT OUTPUT_FOLDER [SHARDRUN_OPTION...]" >&2
  exit 2
fi
input=$1 folder=$2 options=("${@:3}")
program=${SHARDRUN:-$(dirname "$0")/../build/shardrun}

# By default mpirun pins each of two ranks to one core, which starves their threads, and refuses more ranks than cores.
shardrun() {
  echo "==> shardrun $*" >&2
  mpirun -np "${RANKS:-2}" --bind-to none --oversubscribe "$program" "$@" "${options[@]}"
}

mkdir -p "$folder"
shardrun reduce "$input" -o "$folder/reduce.h5"
shardrun scan "$input" -o "$folder/scan.h5"
shardrun sos "$input" -o "$folder/sos.h5"
shardrun add "$input" "$input" -o "$folder/add.h5"
shardrun kmeans "$input" -k 8 -o "$folder/kmeans.h5"
