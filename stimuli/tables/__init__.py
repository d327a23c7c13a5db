"""Reading trial tables and logs. `reading.py` has the steps, in order."""
