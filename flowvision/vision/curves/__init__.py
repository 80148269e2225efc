"""Edge points, chains and segments."""
