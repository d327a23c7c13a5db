"""The live view: one participant to draw for, teach, play and change."""
