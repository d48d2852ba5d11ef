"""Training, calibration, promotion and fine-tuning."""
