"""Models, their index, and the vote that proposes where they are."""
