"""How a causal language model learns its new tokens. learner.py has the stages."""
