"""The alert service: evaluates the alert rules, and records alerts and officers' actions."""
