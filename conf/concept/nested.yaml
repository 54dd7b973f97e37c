# A chain of ANDs and ORs, read from left to right.
name: nested
