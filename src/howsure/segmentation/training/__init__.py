"""Training a network, for studies that bring no weights."""
