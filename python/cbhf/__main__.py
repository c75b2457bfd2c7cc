"""`python -m cbhf` is the `cbhf` command."""

import sys

from cbhf.cli import main

if __name__ == "__main__":
    sys.exit(main())
