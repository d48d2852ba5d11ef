"""Backtests, their verification and their report."""
