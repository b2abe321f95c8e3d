import sys

from distlangevin.cli import main

sys.exit(main())
