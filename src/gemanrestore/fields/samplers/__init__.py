"""Samplers of discrete Markov random fields."""
