"""The protocol's messages. scripts/update-python-stubs generates the modules here."""
