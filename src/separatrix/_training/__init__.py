"""From a table to a tuned, scored model."""
