import sys

from nd_automl.cli import main

if __name__ == "__main__":
    sys.exit(main())
