"""Select a model for an observation, and estimate its parameters."""
