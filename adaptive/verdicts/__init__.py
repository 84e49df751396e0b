"""What runs say when set against each other, or against thresholds."""
