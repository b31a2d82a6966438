"""Conveyor cameras: following items from frame to frame, and counting each once."""
