# The perceptron, also updating when it is only just right.
name: perceptron
margin: 1.0
