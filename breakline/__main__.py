import sys

from breakline.cli import main

sys.exit(main())
