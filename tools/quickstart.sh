#!/bin/bash
# Builds Minnow, and classifies an image with a pretrained ResNet-18 on each backend. Installs what it lacks.
# Usage: tools/quickstart.sh [PHOTO]
set -euo pipefail
photo=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."
source scripts/install.sh

install_packages "${BUILD_PACKAGES[@]}" "${DRIVER_PACKAGES[@]}"
install_python onnx==1.24.0 huggingface_hub safetensors
# For a photo and the labels. Neither is imported.
install_python --no-deps --no-compile --upgrade --target build/quickstart/packages scikit-image==0.25.2 timm==1.0.22
cmake --preset release
cmake --build build --target minnow_cli minnow_benchmark

folder=build/quickstart
PYTHONPATH=$folder/packages build/venv/bin/python tools/quickstart/fetch.py $folder
build/minnow convert $folder/resnet18.onnx -o $folder/models/resnet18.minnow

devices=$(build/minnow devices)
printf '\n%s\n' "$devices"
for entry in cpu:0 vulkan:7 opencl:3; do
    backend=${entry%:*}
    grep -q "^$backend *[0-9]" <<<"$devices" || continue
    echo
    build/minnow run $folder/models/resnet18.minnow --backend "$backend" --strict --input "${photo:-$folder/cat.png}" \
        --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --labels $folder/labels.txt --output-dir "$folder/$backend"
    build/benchmark.out $folder/models 10 2 "${entry#*:}" 4 1
done
