"""Models behind one interface, and test-time dropout."""
