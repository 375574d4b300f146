import sys

from wgslock.cli import main

sys.exit(main())
