# Worker processes on a Ray cluster.
name: ray
