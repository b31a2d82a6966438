"""The analytics service: recorded answers, reports, alerts and reviews."""
