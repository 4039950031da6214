"""The kinds of target. Nothing outside this package asks which kind it has."""
