"""Fine-tune BERT for reading comprehension: `python run_mrc.py --help`."""

import sys

from mrc.commands import main

if __name__ == "__main__":
    sys.exit(main())
