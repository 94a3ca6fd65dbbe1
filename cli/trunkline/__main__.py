import sys

from trunkline.start import start

sys.exit(start())
