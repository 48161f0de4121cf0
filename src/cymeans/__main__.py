"""``python -m cymeans`` runs the command."""

import sys

from cymeans.cli import main

if __name__ == "__main__":
    sys.exit(main())
