"""Priors over images."""
