"""Running many participants: workers, progress, sweeps and the replication."""
