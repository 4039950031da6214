"""Newton's method for a convex loss of linear scores, plus a penalty."""
