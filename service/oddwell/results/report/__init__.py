"""The report on a run or a campaign: one HTML file for someone who never opens Oddwell."""
