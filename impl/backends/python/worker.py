"""The script that the harness starts. Python puts its folder, and so the package, on the path."""

import sys

if __name__ == "__main__":
    try:
        from tensorvet._worker import main
    except ModuleNotFoundError as missing:
        sys.exit(f"{sys.executable} has no {missing.name}; install it, or choose with --python")
    main(sys.argv[1], sys.argv[2:])
