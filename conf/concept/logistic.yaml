# Labels drawn from a logistic unit.
name: logistic
