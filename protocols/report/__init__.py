"""The HTML report and its twin in the terminal."""
