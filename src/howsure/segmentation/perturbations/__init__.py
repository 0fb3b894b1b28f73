"""Test-time augmentation: drawing perturbations, applying them, and undoing their geometry."""
