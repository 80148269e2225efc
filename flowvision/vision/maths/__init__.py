"""Plain functions that several stages share."""
