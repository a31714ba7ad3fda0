"""Where the `rategate` process starts."""

import gc
import signal
import sys


def start() -> int:
    # Most commands are short and build no cycles. Looking for them, in imports, among the millions
    # of objects of a large domain and again at exit, would take a fifth of the time.
    gc.set_threshold(100_000 if "roll" in sys.argv else 0)
    for name in ("SIGTERM", "SIGHUP"):  # so that temporary folders are removed, as after Ctrl-C
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    from rategate.cli import main  # noqa: PLC0415 (after the line above)

    code = main()
    gc.freeze()
    return code


if __name__ == "__main__":
    sys.exit(start())
