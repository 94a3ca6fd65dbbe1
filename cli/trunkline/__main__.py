import sys

from trunkline.main import main

sys.exit(main())
