"""The one read layer, behind the dashboard, both APIs and the command line."""
