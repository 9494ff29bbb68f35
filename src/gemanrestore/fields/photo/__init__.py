"""The learned prior for photographs: Gaussian cliques, each with a latent label."""
