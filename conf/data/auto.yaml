# `file` if data.path is set, else the distribution that suits the concept.
name: auto
