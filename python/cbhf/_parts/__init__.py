"""How agents, gates, feedback and experts are described, handed to the core and checked."""
