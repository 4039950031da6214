"""The `.sepx` format: its container, its encoding of values, and the checks on loading."""
