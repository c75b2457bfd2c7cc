"""One simulated run, comparisons of several, and their plots."""
