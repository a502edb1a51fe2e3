#!/bin/bash
# Builds Minnow and runs all of its tests, on the CPU, lavapipe and PoCL. Installs what it lacks.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/install.sh

install_packages "${BUILD_PACKAGES[@]}" "${DRIVER_PACKAGES[@]}" ccache libgtest-dev libgmock-dev vulkan-validationlayers
install_python -r test/requirements.txt
cmake --preset test
cmake --build build
ctest --test-dir build -j "$(nproc)" --output-on-failure
build/venv/bin/pytest -q test
