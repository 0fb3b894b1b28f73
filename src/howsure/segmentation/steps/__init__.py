"""The workflow's jobs, from files to files. Each is a module, with a code digest of its own."""
