"""Text and figures for people to read. Nothing here knows of models or tables."""
