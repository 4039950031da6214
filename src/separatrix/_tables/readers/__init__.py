"""From a file or a frame to a table of cells, with one module for each format."""
