"""How a run does on labelled rows: metrics, curves, thresholds, drift and recounts."""
