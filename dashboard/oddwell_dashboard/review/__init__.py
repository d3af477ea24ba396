"""The Review page: from rejected images to a newly named phenotype."""
