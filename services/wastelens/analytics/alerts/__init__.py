"""What somebody should act on: finding it, keeping it, and telling other systems."""
