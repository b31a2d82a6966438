"""The classification service: the ensemble, and teaching it a site's own items."""
