"""The perceptron with a margin."""
