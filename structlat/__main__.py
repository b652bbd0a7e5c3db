"""The process that the `structlat` command runs in. Short commands are mostly start and exit."""

import atexit
import gc
import os
import signal
import sys


def run() -> None:
    gc.set_threshold(200_000, 50)  # modules and corpora are many small objects, and not garbage
    succeeded = False

    # Registered first, so it runs after the exit handlers of whatever the command imports.
    @atexit.register
    def leave_without_freeing_each_object() -> None:
        if succeeded:
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(0)

    try:
        from structlat.cli.main import main
        from structlat.parallel import allow_forks

        allow_forks()
        main()
    except SystemExit as stop:
        succeeded = not stop.code
        raise
    except KeyboardInterrupt:  # before click is there to answer it, or while click answers another
        sys.exit(1)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a further Ctrl-C need not wait for threads


if __name__ == "__main__":
    run()
