#!/usr/bin/env bash
# Writes the typed Python code for the contracts into OUT/wastelens/v1.
set -euo pipefail
python -m grpc_tools.protoc --proto_path="$(dirname "$0")" \
  --python_out="$1" --grpc_python_out="$1" --mypy_out="quiet:$1" --mypy_grpc_out="quiet:$1" \
  "$(dirname "$0")"/wastelens/v1/*.proto
echo '"""Generated from protos/ by `make protos`."""' > "$1/wastelens/v1/__init__.py"
touch "$1/wastelens/v1/py.typed"
