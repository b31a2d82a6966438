"""The storage service: sites, devices, models, pictures and data sets."""
