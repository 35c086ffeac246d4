"""Per-sample programs of primitive steps, and the random draws behind them."""
