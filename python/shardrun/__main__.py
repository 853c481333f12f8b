"""The `shardrun` command, which hands this process over to the program that the package holds."""

import os
import signal
import sys


def main() -> None:
    # An editable installation spreads the package over two folders.
    places = [os.path.join(folder, "lib", "shardrun") for folder in sys.modules["shardrun"].__path__]
    program = next(filter(os.path.exists, places), places[0])
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
