"""Classification by least squares."""
