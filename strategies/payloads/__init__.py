"""What a search can say: framings, mutators and attackers."""
