"""Workers on Ray. No other part of paclab imports it."""
