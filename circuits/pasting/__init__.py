"""Fits a user's Brian2 code into a circuit, so that it keeps its meaning."""
