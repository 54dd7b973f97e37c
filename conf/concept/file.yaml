# The NBF or TF function in concept.path.
name: file
