"""The models: shared base classes and input checks, and one folder for each family."""
