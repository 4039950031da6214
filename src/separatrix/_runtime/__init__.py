"""Compilation, threads, progress and cancellation."""
