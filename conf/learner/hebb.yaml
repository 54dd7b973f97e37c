# The signed sum of the examples.
name: hebb
