"""Tables that are read one block of rows at a time."""
