"""The providers' wire formats, read as one typed conversation by the gateway and by drafting."""
