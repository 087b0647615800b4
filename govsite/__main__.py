import sys

from govsite.console import main

if __name__ == "__main__":
    sys.exit(main())
