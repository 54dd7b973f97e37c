# A random halfspace.
name: halfspace
