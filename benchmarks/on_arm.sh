#!/usr/bin/env bash
# Run Python on an emulated 64-bit ARM CPU, with the least install: on_arm.sh ARGUMENT...
# It unpacks Debian 12's ARM packages into runs/arm, and installs none. It needs conda-forge's
# qemu-execve-aarch64: under Debian 12's own qemu, importing onnxruntime crashes.
# QEMU_CPU picks the processor: cortex-a53 has no dot-product instructions, and neoverse-n1 has.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/..")
arm=$checkout/runs/arm

if [[ ! -d $arm/site ]]; then
  mkdir -p "$arm"/{lists,cache/archives}/partial && touch "$arm/status"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
    -o "Dir::State::lists=$arm/lists" -o "Dir::State::status=$arm/status" -o "Dir::Cache=$arm/cache")
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends python3.11 libstdc++6
  for package in "$arm"/cache/archives/*.deb; do dpkg-deb --extract "$package" "$arm/root"; done
  python3 -m pip install --quiet --no-compile --no-deps --only-binary :all: --target "$arm/site" \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 --python-version 3.11 \
    numpy onnxruntime msgspec tzdata
fi

PYTHONPATH=$checkout:$arm/site exec qemu-execve-aarch64 \
  -L "$arm/root" "$arm/root/usr/bin/python3.11" "$@"
