"""The most that a file may hold. Each limit is far above real use, and is checked early."""

MOST_BYTES = 2 * 2**30  # after decompression
LONGEST_LINE = 64 * 2**20  # characters
MOST_COLUMNS = 100_000
LARGEST_INDEX = 2**31 - 1  # in a LIBSVM file
MOST_CLASSES = 1000
