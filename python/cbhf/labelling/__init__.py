"""Tables that a language model labels, and tables that hold experts' recorded answers."""
