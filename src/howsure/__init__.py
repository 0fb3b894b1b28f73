"""How sure a medical-imaging model is, and how far that answer can itself be trusted."""
