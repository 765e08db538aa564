"""Lipschitz analysis of experiments and runs: the data's empirical constant against the network's."""
