"""The help-desk agent on other makers' frameworks. None of these knows of breakline."""
