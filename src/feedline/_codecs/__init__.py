"""What encoded images hold, and the decoders for those that the native one leaves."""
