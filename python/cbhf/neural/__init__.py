"""The agents written in PyTorch. Importing this package does not import PyTorch."""

from cbhf.neural.recipes import PPO, PPOLSTM, ActorCritic, EENet, Reinforce

__all__ = ["PPO", "PPOLSTM", "ActorCritic", "EENet", "Reinforce"]
