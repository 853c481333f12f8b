# Everything that builds and tests shardrun, for users without root. docs/building.md has the commands.
name: shardrun
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc_linux-64=14  # the newest that CUDA 12.9 accepts
  - gxx_linux-64=14
  - cmake>=3.24
  - ninja
  - pkg-config
  - openmpi=5
  - hdf5=2
  - libiconv
  - zlib
  - blosc
  - libdeflate
  - lz4-c
  - liblzf
  - zstd
  - libboost-devel
  - fmt
  - nlohmann_json
  - cereal
  - tomlplusplus
  - libparquet>=25

  # The GPU back end
  - cuda-version=12.9  # its machine code runs on every driver from CUDA 12.0 on
  - cuda-nvcc
  - cuda-cudart-static
  - nccl

  # The Python package
  - python>=3.11
  - numpy
  - pip
  - nanobind>=2.12
  - patchelf
  - scikit-build-core

  # Tests
  - gtest
  - mpi4py
  - scikit-learn
  - xarray
  - h5py
  - hdf5plugin
  - netcdf4
  - pandas
  - pytables
  - pyarrow-core
  - libarrow-dataset
  - pytest
  - pytest-xdist

variables:
  UCX_MEM_EVENTS: "no"  # or UCX, which this Open MPI loads, spends 0.4 s on memory hooks at every start
