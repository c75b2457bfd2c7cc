"""Argument checks, messages and safe writes, which know nothing of bandits."""
