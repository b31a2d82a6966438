"""Made-up pictures and belts with known truth, for the demo and for measuring."""
