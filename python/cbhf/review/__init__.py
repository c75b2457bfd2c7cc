"""Routing a whole table in the terminal, with an answer for its most uncertain rows alone."""
