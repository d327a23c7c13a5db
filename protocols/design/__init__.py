"""What an experiment is made of: phases, conditions, claims, and a participant who lives them."""
