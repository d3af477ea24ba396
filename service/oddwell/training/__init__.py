"""From labels to model versions: training, refits, their schedule and promotion."""
