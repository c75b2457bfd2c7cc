"""The agents written in PyTorch. Importing this package does not import PyTorch."""

from cbhf.neural.objectives import Rollout
from cbhf.neural.recipes import PPO, PPOLSTM, ActorCritic, EENet, NeuralTS, NeuralUCB, Reinforce
from cbhf.neural.stack import plan_stacks, simulate_stack

__all__ = [
    "PPO",
    "PPOLSTM",
    "ActorCritic",
    "EENet",
    "NeuralTS",
    "NeuralUCB",
    "Reinforce",
    "Rollout",
    "plan_stacks",
    "simulate_stack",
]
