"""Where the `rategate` process starts."""

import gc
import os
import signal
import sys


def start() -> int:
    if sys.getfilesystemencoding() != "utf-8":  # ids name folders, and file names are hashed, alike in every locale
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    gc.set_threshold(1_000_000)  # a large domain is millions of objects, and hardly any are in a cycle
    for name in ("SIGTERM", "SIGHUP"):  # so that temporary folders are removed, as after Ctrl-C
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    from rategate.cli import main  # noqa: PLC0415 (after the handlers are set)

    return main()


if __name__ == "__main__":
    sys.exit(start())
