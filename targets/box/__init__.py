"""The box in which a `Workspace` runs programs. bubblewrap does all the isolating."""
