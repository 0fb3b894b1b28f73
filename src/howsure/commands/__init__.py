"""What `howsure init` and `howsure check` do."""
