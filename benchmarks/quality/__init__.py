"""Quality recomputed from a model's parameters, with none of the code that fitted it."""
