import sys

from pmuscan.cli.main import main

sys.exit(main())
