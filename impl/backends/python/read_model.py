"""The harness starts this to read an ONNX model: MODEL FOLDER OPERATOR:SINCE..."""

import shlex
import sys
from pathlib import Path

if __name__ == "__main__":
    try:
        from tensorvet._onnx.read import ModelError, unpack
    except ModuleNotFoundError as missing:
        install = shlex.join([sys.executable, "-m", "pip", "install", "onnx"])
        sys.exit(f"{sys.executable} has no {missing.name}; run `{install}`, or pass --python")
    try:
        unpack(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
    except ModelError as error:
        sys.exit(str(error))
