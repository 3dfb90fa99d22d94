"""The script that the harness starts. Python puts its folder, and so the package, on the path."""

import shlex
import sys

if __name__ == "__main__":
    try:
        from tensorvet._worker import main
    except ModuleNotFoundError as missing:
        install = shlex.join([sys.executable, "-m", "pip", "install", "numpy", "ml_dtypes"])
        sys.exit(f"{sys.executable} has no {missing.name}; run `{install}`, or pass --python")
    main(sys.argv[1], sys.argv[2:])
