import sys

from warpgauge.explain.cli import main

sys.exit(main())
