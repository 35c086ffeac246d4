"""Per-sample programs of primitive ops, and the random draws behind them."""
