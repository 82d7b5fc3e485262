"""The `warpline` command of an installed wheel."""

import sys

from warpline._toolkit import become, command


def main() -> None:
    try:
        become(command(*sys.argv[1:]))
    except OSError as error:
        sys.exit(f"warpline: error: {error}")


if __name__ == "__main__":
    main()
