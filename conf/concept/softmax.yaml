# Classes drawn from a softmax layer.
name: softmax
