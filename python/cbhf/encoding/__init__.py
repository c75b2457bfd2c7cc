"""How a context becomes a row of features, and what a cell of a table means."""
