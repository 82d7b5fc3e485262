#!/bin/sh
# Runs a project's tests with their CUDA code on the CPU, and fails those whose kernels have faults.
#   WARPLINE_SOURCE   what pip builds Warpline from, such as git+https://HOST/warpline.git@COMMIT
#   WARPLINE_WHEELS   a folder to cache between runs, since that build takes minutes
# Arguments go to pytest.
set -eu

wheels=${WARPLINE_WHEELS:-.warpline-wheels}
ls "$wheels"/warpline_cuda-*.whl >/dev/null 2>&1 || python3 -m pip wheel --no-deps --wheel-dir "$wheels" "$WARPLINE_SOURCE"
python3 -m pip install "$wheels"/warpline_cuda-*.whl pytest
exec python3 -m pytest --warpline-check "$@"
