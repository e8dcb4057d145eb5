"""Real servers without Docker, for tests and demos. Not part of the wheel."""
