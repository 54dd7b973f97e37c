# The rows of data.path.
name: file
