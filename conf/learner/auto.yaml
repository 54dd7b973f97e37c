# A sweep tries space/automatic.yaml; `pac` and `trace` use the perceptron.
name: auto
