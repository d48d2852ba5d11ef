"""Quality control of readings: per-reading checks and the audit against neighbours."""
