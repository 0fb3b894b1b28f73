"""The stability of a segmentation network's uncertainty (Whitbread and Jenkinson)."""
