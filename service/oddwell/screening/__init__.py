"""Reading a run's images, and deciding on them and on their wells."""
