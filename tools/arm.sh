#!/bin/bash
# Cross-builds for 64-bit Arm, and checks the result under qemu-user. The arguments choose; the default is all.
#   short  the tests of products, windows, bytes and maths, on a core with fp16 and dot products, and one with i8mm
#   suite  all tests that need no GPU, on three cores with different features
#   zoo    two models, against PyTorch's outputs. Run `python tools/zoo export` first
#   loops  llvm-mca's estimate for the inner loops
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/install.sh

# Unpacked, and not installed: Arm's glslang would displace the host's.
unpack_packages() {
    [[ -d build-arm/packages ]] && return
    local apt=(apt-get -q -oAPT::Architecture{,s}=arm64 -oDir::State::Lists="$PWD/build-arm/apt" -oDir::Cache=/dev/null)
    mkdir -p build-arm/apt/partial build-arm/downloads
    "${apt[@]}" update
    (cd build-arm/downloads && "${apt[@]}" download glslang-{dev,tools} spirv-tools lib{gtest,gmock}-dev \
        libprotobuf{-dev,32,-lite32} libstb{-dev,0} libexif{-dev,12})
    for package in build-arm/downloads/*.deb; do dpkg -x "$package" build-arm/downloads/all; done
    mv build-arm/downloads/all build-arm/packages
}

build() { cmake --build build-arm --target "$@"; }
export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
export QEMU_SET_ENV=LD_LIBRARY_PATH=$PWD/build-arm/packages/usr/lib/aarch64-linux-gnu

short() {
    build minnow_tests
    local bytes='Cpu/*Integer*:Cpu/*Bytes*:Cpu/*Table*:Cpu/*Quantize*'
    qemu-aarch64 -cpu cortex-a76 build-arm/minnow_tests --gtest_brief=1 \
        --gtest_filter="Cpu/*Conv*:Cpu/*MatMul*:Cpu/*Winograd*:Cpu/*Maths*:$bytes-*/neon_fp16"
    qemu-aarch64 -cpu max build-arm/minnow_tests --gtest_brief=1 --gtest_filter='Cpu/*Integer*/neon_i8mm'
}

suite() {
    build minnow_tests
    for core in max cortex-a76 cortex-a53; do
        qemu-aarch64 -cpu $core build-arm/minnow_tests --gtest_brief=1 --gtest_filter='-*Gpu*:*vulkan*:*opencl*:*BackendThatItSkips'
    done
}

zoo() {
    install_python numpy
    build minnow_cli
    for core in cortex-a76 cortex-a53; do
        build/venv/bin/python tools/zoo check --backends cpu --models mobilenet_v2 resnet18 \
            --build build-arm --emulator "qemu-aarch64 -cpu $core"
    done
}

loops() {
    install_packages llvm-19
    build minnow_baseline minnow_neon_fp16
    python3 tools/arm_loops.py build-arm
}

install_packages "${BUILD_PACKAGES[@]}" ccache g++-aarch64-linux-gnu qemu-user
unpack_packages
cmake --preset arm
(($#)) || set -- suite zoo loops
for check in "$@"; do
    case $check in
    short | suite | zoo | loops) $check ;;
    *) echo "error: there is no check named $check" >&2 && exit 2 ;;
    esac
done
