"""Published road weather methods, used as baselines in backtests and at live stations. See docs/methods.md."""
