"""Sample-complexity studies: m(ε, δ) with its interval."""
