"""From cells to typed columns and features, with one module for each kind of column."""
