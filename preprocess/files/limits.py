"""How much a data file may hold. docs/data.md lists the main limits."""

MAX_PASSAGE_CHARACTERS = 5_000_000
MAX_NESTING = 64
MAX_UNPACKED_BYTES = 1 << 30

# Text shrinks far less than this, even with a passage repeated on every row; a gzip bomb shrinks
# 1000-fold. Files that unpack to little are harmless whatever their ratio.
MAX_GZIP_RATIO = 200
GZIP_RATIO_APPLIES_FROM_BYTES = 128 << 20

MAX_LINES_ABOVE_HEADER = 100

# To train on. Evaluation holds a number for every label of every example, and a CRF one for every
# pair of tags at every word.
MAX_LABELS = 20_000
MAX_CRF_TYPES = 200

MAX_OPTIONS = 100
MAX_WINDOWS_OF_A_QUESTION = 512  # to train on multiple choice, which has them in memory at once
