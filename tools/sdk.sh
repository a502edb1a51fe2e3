#!/bin/bash
# Builds Minnow with cooperative matrices, in build-sdk/. Debian 12's glslang and Vulkan headers are too old for them,
# so newer ones come from conda-forge, by micromamba.
#   tools/sdk.sh        the libraries and tools
#   tools/sdk.sh test   the tests too, and runs those of the matrices on a lavapipe that has them
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install.sh

sdk=$PWD/build-sdk/sdk
install_packages "${BUILD_PACKAGES[@]}"
install_from_conda "$sdk" glslang=16 libvulkan-headers=1.4 mesa-lavapipe=26

if [[ ${1:-} != test ]]; then
    cmake --preset sdk
    cmake --build build-sdk
    exit
fi
install_packages ccache libgtest-dev libgmock-dev
cmake --preset sdk -D MINNOW_BUILD_TESTS=ON -D CMAKE_CXX_COMPILER_LAUNCHER=ccache
cmake --build build-sdk --target minnow_tests
VK_ICD_FILENAMES=$(echo "$sdk"/share/vulkan/icd.d/lvp_icd.*.json) MINNOW_HAS_MATRICES=1 \
    build-sdk/minnow_tests --gtest_brief=1 --gtest_filter='*Matrices*/vulkan:*LowPrecision*/vulkan'
