import sys

from plm.cli.main import main

sys.exit(main())
