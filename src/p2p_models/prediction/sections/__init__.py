"""One module per section of a person's page."""
