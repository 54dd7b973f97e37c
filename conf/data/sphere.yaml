# Uniform on the unit sphere.
name: sphere
