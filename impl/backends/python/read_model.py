"""The harness starts this to read an ONNX model: MODEL FOLDER OPERATOR:SINCE..."""

import sys
from pathlib import Path

if __name__ == "__main__":
    try:
        from tensorvet._onnx.read import ModelError, unpack
    except ModuleNotFoundError as missing:
        sys.exit(f"{sys.executable} has no {missing.name}; install it, or choose with --python")
    try:
        unpack(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
    except ModelError as error:
        sys.exit(str(error))
