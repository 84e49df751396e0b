"""A model as the judge of utility."""
