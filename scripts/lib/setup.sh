# shellcheck shell=bash
# Set-up shared by the scripts, which source this file from the repository root.

say() { printf '==> %s\n' "$*" >&2; }

# Installs those of the named packages that are missing; with none missing it needs neither root nor a network.
need_packages() {
  if ! command -v apt-get >/dev/null; then
    say "No apt here; assuming that the equivalents of these are installed: $*"
    return
  fi
  local package missing=() sudo=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  say "Installing ${missing[*]}"
  # One unreachable third-party source fails the update, yet rarely the installation.
  "${sudo[@]}" apt-get update -qq || true
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Tries each package on its own and goes on without those that fail. It remembers them, so as not to ask every time.
want_packages() {
  local package failed=build/unavailable-packages
  for package; do
    grep -qsxF "$package" "$failed" && continue
    need_packages "$package" && continue
    say "Going on without the optional package $package; remove $failed to try again"
    mkdir -p build && echo "$package" >>"$failed"
  done
}

# Runs `pip install ARGUMENT...` in .venv, creating it if need be.
need_python() {
  if [[ ! -x .venv/bin/pip ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv ca-certificates
    python3 -m venv .venv
  fi
  .venv/bin/python -m pip install --quiet --disable-pip-version-check "$@"
}

# Prints the major version of the newest CUDA that the driver runs.
driver_cuda() { nvidia-smi 2>/dev/null | sed -nE 's/.*CUDA (UMD )?Version *: *([0-9]+).*/\2/p'; }

# Prints the first GPU's architecture, and fails without a GPU and driver that shardrun supports (sm_80, CUDA 12).
gpu_architecture() {
  local capability
  capability=$(nvidia-smi --id=0 --query-gpu=compute_cap --format=csv,noheader 2>/dev/null) || return 1
  capability=${capability/./}
  [[ $capability =~ ^[0-9]+$ && $capability -ge 80 && $(driver_cuda) -ge 12 ]] || return 1
  echo "${capability/%90/90a}"
}

have_gpu() { gpu_architecture >/dev/null; }

# Prints the first nvcc that finds NCCL and suits the driver, the system's g++ and the architecture $1.
find_nvcc() {
  local nvcc major driver
  driver=$(driver_cuda) || true
  for nvcc in "$PWD/.cuda/bin/nvcc" "${CUDACXX:-}" "$(command -v nvcc)" "${CUDA_HOME:-/usr/local/cuda}/bin/nvcc"; do
    [[ -x $nvcc ]] || continue
    major=$("$nvcc" --version | sed -nE 's/.*release ([0-9]+).*/\1/p')
    [[ $major -le ${driver:-$major} ]] || continue
    "$nvcc" -std=c++20 -arch="sm_$1" -I"${nvcc%/*}/../include" ${NCCL_ROOT:+"-I$NCCL_ROOT/include"} \
      -include nccl.h -E -x cu /dev/null &>/dev/null || continue
    echo "$nvcc"
    return
  done
  return 1
}

install_cuda() {
  say "Installing CUDA and NCCL from conda-forge into .cuda"
  need_python --constraint requirements-dev.txt py-rattler
  .venv/bin/python scripts/lib/install_cuda.py .cuda
}

need_build_packages() {
  local packages
  mapfile -t packages <scripts/lib/debian-packages.txt
  need_packages "${packages[@]}" libgtest-dev
  want_packages hdf5-filter-plugin hdf5-filter-plugin-blosc-serial
}

# Prints the folder of the pyarrow in .venv, whose wheel has Arrow's Parquet library. Few distributions package that.
pyarrow_folder() {
  local wanted installed
  wanted=$(sed -n 's/^pyarrow==//p' requirements-dev.txt)
  installed=$(compgen -G "$PWD/.venv/lib/python*/site-packages/pyarrow-$wanted.dist-info") && echo "${installed%-"$wanted".*}"
}

want_pyarrow() {
  local failed=build/unavailable-packages
  pyarrow_folder >/dev/null || grep -qsxF pyarrow "$failed" && return
  say "Installing pyarrow into .venv, for its Parquet library"
  need_python --only-binary :all: --constraint requirements-dev.txt pyarrow && return
  say "Going on without Parquet; remove $failed to try again"
  mkdir -p build && echo pyarrow >>"$failed"
}

# The cmake option for this machine's GPU alone, or Hopper if it has none. It compiles in a fraction of the time.
one_architecture() { echo "-DCMAKE_CUDA_ARCHITECTURES=$(gpu_architecture || echo 90a)"; }

# Installs the headers of the Python $1, which Debian's own lacks.
need_python_headers() {
  [[ -f $("$1" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]] || need_packages python3-dev
}

# Installs the packages of the tests and linters into .venv.
need_test_packages() {
  need_python --requirement requirements-dev.txt
  need_python_headers .venv/bin/python
}

# The cmake options that build the tests, and the Python package for .venv.
# shellcheck disable=SC2034
test_options=(-DSHARDRUN_TESTS=ON -DSHARDRUN_PYTHON=ON "-DPython_EXECUTABLE=$PWD/.venv/bin/python")

want_cuda() {
  if have_gpu && ! find_nvcc "$(gpu_architecture)" >/dev/null; then install_cuda; fi
}

# Installs what the build needs and configures build/ for every supported GPU. Arguments go to cmake.
configure() {
  need_build_packages
  [[ $* == *-DSHARDRUN_PARQUET=OFF* ]] || want_pyarrow

  local architecture nvcc cuda
  architecture=$(gpu_architecture) || architecture=90a
  want_cuda
  if nvcc=$(find_nvcc "$architecture"); then
    cuda=(-DSHARDRUN_CUDA=ON -DCMAKE_CUDA_COMPILER="$nvcc" -UCMAKE_CUDA_ARCHITECTURES)
    [[ $nvcc != "$PWD"/.cuda/* ]] || cuda+=(-DCUDAToolkit_ROOT="$PWD/.cuda" -DNCCL_ROOT="$PWD/.cuda")
  elif have_gpu; then
    say "The toolkit in .cuda cannot compile for sm_$architecture with this g++; set CUDACXX to an nvcc that can"
    return 1
  else
    say "No supported GPU (sm_80 and a CUDA 12 driver, or newer) and no CUDA toolkit with NCCL: building for the CPU"
    cuda=(-DSHARDRUN_CUDA=OFF)
  fi
  cmake -S . -B build -G Ninja --log-level=WARNING "${cuda[@]}" -DSHARDRUN_PYARROW="$(pyarrow_folder)" "$@"
}
