"""The job queue and the processes that work it. It knows no kind of job by name."""
