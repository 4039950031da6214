"""Class densities, and the statistics of blocks of rows from which they are estimated."""
