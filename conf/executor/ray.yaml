# Tasks on a Ray cluster.
name: ray
