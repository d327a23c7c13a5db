"""How neurons behave: their equations, their inhibition and the timing of a trial."""
