"""The process that the `structlat` command runs in. Short commands are mostly start and exit."""

import gc
import signal
import sys


def run() -> None:
    gc.set_threshold(200_000, 50)  # modules and corpora are many small objects, and not garbage
    try:
        from structlat.cli.main import main

        main(may_fork=sys.platform == "linux")
    except KeyboardInterrupt:  # before click is there to answer it, or while click answers another
        sys.exit(1)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a further Ctrl-C need not wait for threads
        gc.freeze()  # so that the exit need not search every object for cycles


if __name__ == "__main__":
    run()
