"""Fitting circuits, and their rivals, to the responses of real people."""
