"""The wheel's `tensorvet`. Adapters then run in the environment that it was installed in."""

import os
import signal
import sys

from tensorvet._check import PACKAGED


def main() -> None:
    if not PACKAGED.exists():
        print("tensorvet: only the wheel carries the command; run ci/tensorvet", file=sys.stderr)
        sys.exit(2)
    os.environ.setdefault("TENSORVET_PYTHON", sys.executable)
    # Python ignores it, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(PACKAGED, ["tensorvet", *sys.argv[1:]])


if __name__ == "__main__":
    main()
